-- Unlinks each key that still meets the conditions.
--
-- KEYS        the keys
-- ARGV[1]     the type that a key must have, or ""
-- ARGV[2]     "1" if it must have no expiry
-- ARGV[2 + i] if given, what KEYS[i] must still be: SHA-1 of its dump, ":", its expiry
-- Reply       for each key: 0 deleted, 1 missing, 2 not eligible, 3 changed
local fates = {}
for i, key in ipairs(KEYS) do
  local expiry = redis.call('PEXPIRETIME', key)
  if expiry == -2 then
    fates[i] = 1
  elseif ARGV[2] == '1' and expiry ~= -1 or ARGV[1] ~= '' and redis.call('TYPE', key).ok ~= ARGV[1] then
    fates[i] = 2
  elseif ARGV[2 + i] and ARGV[2 + i] ~= redis.sha1hex(redis.call('DUMP', key)) .. string.format(':%d', expiry) then
    fates[i] = 3
  else
    redis.call('UNLINK', key)
    fates[i] = 0
  end
end
return fates
