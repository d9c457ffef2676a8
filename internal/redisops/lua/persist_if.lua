-- Follows conditions.lua. Takes away each key's expiry, if that is still the one given.
--
-- ARGV[4 + i]  the expiry that KEYS[i] was given. A key with none counts as done, so the call can be repeated.
-- Reply        each key's fate
local fates = {}
for i, key in ipairs(KEYS) do
  local expiry = redis.call('PEXPIRETIME', key)
  if expiry == tonumber(ARGV[4 + i]) then
    redis.call('PERSIST', key)
    fates[i] = DONE
  else
    fates[i] = expiry == -1 and DONE or expiry == -2 and MISSING or CHANGED
  end
end
return fates
