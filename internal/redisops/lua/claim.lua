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
-- ARGV[5]    how many bytes end a batch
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
for _, arg in ipairs({ARGV[3], 'COUNT', 1}) do table.insert(pop, arg) end
local popped = redis.call(unpack(pop))
local list, items = popped[1], popped[2]
redis.call('RPUSH', KEYS[1], list)

-- An item's size shows only once it is popped, so items are taken a few at a time, and fewer the larger they are.
local batch, most, room = {ARGV[2], list}, tonumber(ARGV[4]), tonumber(ARGV[5])
while true do
  redis.call('RPUSH', KEYS[1], unpack(items))
  local largest = 1
  for _, item in ipairs(items) do
    batch[#batch + 1] = item
    room = room - #item
    if #item > largest then largest = #item end
  end
  local count = math.min(2 * #items, 16, most + 2 - #batch, math.floor(room / largest))
  if count < 1 then return batch end
  popped = redis.call('LMPOP', 1, list, ARGV[3], 'COUNT', count)
  if not popped then return batch end
  items = popped[2]
end
