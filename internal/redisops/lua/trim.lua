-- Follows trim_rule.lua. Removes the oldest entries of each key, as far as the rule allows at this moment.
--
-- ARGV[7]      "1" if a key must have no expiry
-- ARGV[7 + i]  the most to remove from KEYS[i], which may be 0
-- Reply        two numbers for each key: how many were removed, and 1 if more should be
local function trimStream(key, limit)
  local length = redis.call('XLEN', key)
  local most = length - (keep or 0)
  if most <= 0 then return 0, false end
  local bound, stays = streamBound(key)
  local wanted, removed = math.min(most, limit), 0
  -- Whole blocks go without being read. What is left is counted first, since only that form of XTRIM has a limit.
  if wanted > 0 then removed = redis.call('XTRIM', key, 'MINID', '~', bound, 'LIMIT', wanted) end
  if removed == most then return removed, false end
  if removed > 0 then return removed, true end
  local step = math.min(wanted, 100)
  local found = #redis.call('XRANGE', key, '-', (stays and '(' or '') .. bound, 'COUNT', step + 1)
  removed = math.min(found, step)
  if removed > 0 then redis.call('XTRIM', key, 'MAXLEN', length - removed) end
  return removed, found > removed and removed < most
end

local function trim(key, limit)
  if ARGV[7] == '1' and redis.call('PEXPIRETIME', key) ~= -1 then return 0, false end
  local kind = redis.call('TYPE', key).ok
  if kind == 'stream' then return trimStream(key, limit) end
  local _, count = excess(key, kind)
  local n = math.min(count, limit)
  if n > 0 and kind == 'zset' then
    redis.call('ZREMRANGEBYRANK', key, 0, n - 1)
  elseif n > 0 and newest == 'left' then
    redis.call('LTRIM', key, 0, -n - 1)
  elseif n > 0 then
    redis.call('LTRIM', key, n, -1)
  end
  return n, count > n
end

local reply = {}
for i, key in ipairs(KEYS) do
  local removed, more = trim(key, tonumber(ARGV[7 + i]))
  reply[2 * i - 1], reply[2 * i] = removed, more and 1 or 0
end
return reply
