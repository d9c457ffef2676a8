-- Reads one page of a set, and keeps the members that one of some other sets has too.
--
-- KEYS[1]    the set to walk
-- KEYS[2..]  the others
-- ARGV[1]    the cursor
-- ARGV[2]    about how many members to read
-- Reply      the next cursor, then the members that are kept
local page = redis.call('SSCAN', KEYS[1], ARGV[1], 'COUNT', ARGV[2])
local members, reply, kept = page[2], {page[1]}, {}
-- A compact set comes whole, and unpack takes only a few thousand values.
for first = 1, #members, 2000 do
  local last = math.min(first + 1999, #members)
  for k = 2, #KEYS do
    local has = redis.call('SMISMEMBER', KEYS[k], unpack(members, first, last))
    for i = 1, #has do
      if has[i] == 1 then kept[first + i - 1] = true end
    end
  end
end
if next(kept) == nil then return reply end
for i = 1, #members do
  if kept[i] then reply[#reply + 1] = members[i] end
end
return reply
