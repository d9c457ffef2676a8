#!lua flags=allow-oom
-- Puts a held batch back on its list, so that its items are the next to be popped, in the same order.
--
-- KEYS[1]  the held batch, as in claim.lua
-- KEYS[2]  the list that it came from
-- ARGV[1]  its id; another batch is left alone
-- ARGV[2]  LPUSH or RPUSH, whichever pushes to the end that is popped
if redis.call('LINDEX', KEYS[1], 0) ~= ARGV[1] then return 0 end
local items = redis.call('LRANGE', KEYS[1], 2, -1)
local reversed = {}
for i = #items, 1, -1 do reversed[#reversed + 1] = items[i] end
redis.call(ARGV[2], KEYS[2], unpack(reversed))
return redis.call('DEL', KEYS[1])
