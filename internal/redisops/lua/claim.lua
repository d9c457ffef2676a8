#!lua flags=allow-oom
-- Releases a finished batch and claims the next. A batch stays in KEYS[1] until it is
-- released, and is handed out again until then, so the call is safe to repeat.
--
-- KEYS[1]    the held batch, a list: its id, the list that it came from, its items
-- KEYS[2..]  the lists, most urgent first
-- ARGV[1]    the id of the batch to release, or ""
-- ARGV[2]    the id for a new batch
-- ARGV[3]    LEFT or RIGHT
-- ARGV[4]    the most items to take; 0 to take no new batch
-- Reply      the held batch, or nothing
if redis.call('LINDEX', KEYS[1], 0) ~= ARGV[1] and redis.call('LLEN', KEYS[1]) > 2 then
  return redis.call('LRANGE', KEYS[1], 0, -1)
end
redis.call('DEL', KEYS[1])

-- Nothing is rolled back, so every way to fail comes before the pop: LLEN
-- refuses a key of another type, and the first RPUSH shows that pushing is allowed.
local waiting = 0
for i = 2, #KEYS do waiting = waiting + redis.call('LLEN', KEYS[i]) end
if waiting == 0 or ARGV[4] == '0' then return {} end
redis.call('RPUSH', KEYS[1], ARGV[2])

local pop = {'LMPOP', #KEYS - 1, unpack(KEYS, 2)}
for _, arg in ipairs({ARGV[3], 'COUNT', ARGV[4]}) do table.insert(pop, arg) end
local popped = redis.call(unpack(pop))
redis.call('RPUSH', KEYS[1], popped[1], unpack(popped[2]))
return {ARGV[2], popped[1], unpack(popped[2])}
