-- Changes an item's tag sets, and perhaps its field, only if the item is as it was read.
--
-- KEYS[1]    the item
-- KEYS[2..]  the sets to join, then the sets to leave
-- ARGV[1]    the item's id
-- ARGV[2]    the field with its tags, or "" if the item must not exist
-- ARGV[3]    what the field must hold; a missing one counts as ""
-- ARGV[4]    what it is to hold
-- ARGV[5]    how many sets to join
-- Reply      for each set, 1 if it changed; nil if the item is different now
if ARGV[2] == '' then
  if redis.call('EXISTS', KEYS[1]) == 1 then return false end
else
  local value = redis.pcall('HGET', KEYS[1], ARGV[2])
  if (type(value) == 'string' and value or '') ~= ARGV[3] then return false end
end
-- Nothing is rolled back, so whatever could fail halfway is checked first.
for i = 2, #KEYS do redis.call('SCARD', KEYS[i]) end
if ARGV[4] ~= ARGV[3] then redis.call('HSET', KEYS[1], ARGV[2], ARGV[4]) end
local changed = {}
for i = 2, #KEYS do
  changed[i - 1] = redis.call(i - 1 <= tonumber(ARGV[5]) and 'SADD' or 'SREM', KEYS[i], ARGV[1])
end
return changed
