-- Follows conditions.lua. Replies with each key's fate, and changes nothing.
local fates = {}
for i, key in ipairs(KEYS) do
  fates[i] = objection(key, redis.call('PEXPIRETIME', key)) or DONE
end
return fates
