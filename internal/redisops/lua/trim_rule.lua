-- Begins the scripts that trim streams, sorted sets and lists.
--
-- ARGV[1]           how many entries to keep, or "" to go by age
-- ARGV[2]           the time before which an entry is old, in milliseconds
-- ARGV[3]           the same as a score, or "" if the unit of scores is not known
-- ARGV[4], ARGV[5]  the least and the most that a score can be, if it is a time
-- ARGV[6]           the end of a list at which the newest are: "left", "right" or ""
local keep, cutoff, oldScore, newest = tonumber(ARGV[1]), ARGV[2], ARGV[3], ARGV[6]
local FIT, OTHER_TYPE, NEEDS_END, NO_AGES, NEEDS_UNIT, NOT_TIMES = 0, 1, 2, 3, 4, 5

local function fields(list)
  local named = {}
  for i = 1, #list, 2 do named[list[i]] = list[i + 1] end
  return named
end

-- Ids have 128 bits, so they are compared as text.
local function sortable(id)
  local ms, seq = id:match('(%d+)-(%d+)')
  return string.rep('0', 20 - #ms) .. ms .. string.rep('0', 20 - #seq) .. seq
end

-- Returns the id up to which a stream may be trimmed, whether that id itself stays, and whether a consumer group decides it.
local function streamBound(key)
  local bound, stays, held = keep and '18446744073709551615-0' or cutoff .. '-0', true, false
  local function lower(id, idStays)
    if sortable(id) < sortable(bound) or id == bound and idStays then bound, stays, held = id, idStays, true end
  end
  for _, list in ipairs(redis.call('XINFO', 'GROUPS', key)) do
    local group = fields(list)
    lower(group['last-delivered-id'], false)
    if group.pending > 0 then lower(redis.call('XPENDING', key, group.name)[2], true) end
  end
  return bound, stays, held
end

-- Returns whether the rule fits a list or a sorted set, how many entries it would remove, and how many there are.
local function excess(key, kind)
  if kind ~= 'list' and kind ~= 'zset' then return OTHER_TYPE, 0, 0 end
  local length = redis.call(kind == 'list' and 'LLEN' or 'ZCARD', key)
  if kind == 'list' and not keep then return NO_AGES, 0, length end
  if kind == 'list' and newest == '' then return NEEDS_END, 0, length end
  if keep then return FIT, math.max(length - keep, 0), length end
  if oldScore == '' then return NEEDS_UNIT, 0, length end
  if redis.call('ZCOUNT', key, ARGV[4], ARGV[5]) < length then return NOT_TIMES, 0, length end
  return FIT, redis.call('ZCOUNT', key, '-inf', '(' .. oldScore), length
end
