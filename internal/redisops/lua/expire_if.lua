-- Follows conditions.lua. Gives an expiry to each key that has none and still meets them.
--
-- ARGV[4 + i]  when KEYS[i] is to expire. A key that expires just then counts as done, so the call can be repeated.
-- Reply        each key's fate
local fates = {}
for i, key in ipairs(KEYS) do
  local at = ARGV[4 + i]
  if (kind == '' and idle == 0 and larger == 0 or not objection(key, redis.call('PEXPIRETIME', key)))
      and redis.call('PEXPIREAT', key, at, 'NX') == 1 then
    fates[i] = DONE
  else
    local expiry = redis.call('PEXPIRETIME', key)
    fates[i] = expiry == tonumber(at) and DONE or expiry == -2 and MISSING or INELIGIBLE
  end
end
return fates
