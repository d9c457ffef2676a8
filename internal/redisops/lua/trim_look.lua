-- Follows trim_rule.lua, and changes nothing.
--
-- Reply  five numbers for each key: whether the rule fits; how many entries would go; if that is only an estimate, the most
--        that could, and otherwise 0; a level that rises by one with each entry that goes; 1 if a consumer group holds some back
local function lookAtStream(key)
  local stream = fields(redis.call('XINFO', 'STREAM', key))
  local most, level = stream.length - (keep or 0), stream['entries-added'] - stream.length
  if most <= 0 then return FIT, 0, 0, level, 0 end
  local first, last = stream['first-entry'][1], stream['last-entry'][1]
  local bound, stays, held = streamBound(key)
  local function goes(id) return sortable(id) < sortable(bound) or id == bound and not stays end
  if goes(last) then return FIT, most, 0, level, 0 end
  if not goes(first) then return FIT, 0, 0, level, held and 1 or 0 end
  local function time(id) return tonumber(id:match('%d+')) end
  local share = (time(bound) - time(first) + 0.5) / (time(last) - time(first) + 1)
  return FIT, math.min(math.ceil(share * stream.length), most), most, level, held and 1 or 0
end

local reply = {}
for i, key in ipairs(KEYS) do
  local kind, at = redis.call('TYPE', key).ok, 5 * i
  if kind == 'stream' then
    reply[at - 4], reply[at - 3], reply[at - 2], reply[at - 1], reply[at] = lookAtStream(key)
  else
    local fit, count, length = excess(key, kind)
    reply[at - 4], reply[at - 3], reply[at - 2], reply[at - 1], reply[at] = fit, count, 0, -length, 0
  end
end
return reply
