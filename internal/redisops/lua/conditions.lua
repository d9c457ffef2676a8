-- Begins the scripts that act on a key only if it meets some conditions.
--
-- ARGV[1]  the type that a key must have, or ""
-- ARGV[2]  "1" if it must have no expiry
-- ARGV[3]  for how many seconds it must have been idle, or "0"
-- ARGV[4]  how many bytes it must be larger than, or "0"
local DONE, MISSING, INELIGIBLE, CHANGED, UNKNOWN_IDLE = 0, 1, 2, 3, 4
local kind, lasting, idle, larger = ARGV[1], ARGV[2] == '1', tonumber(ARGV[3]), tonumber(ARGV[4])

-- Returns nothing if the key meets them, and otherwise its fate. It resets no idle time.
local function objection(key, expiry)
  if expiry == -2 then return MISSING end
  if lasting and expiry ~= -1 then return INELIGIBLE end
  if kind ~= '' and redis.call('TYPE', key).ok ~= kind then return INELIGIBLE end
  if larger > 0 and redis.call('MEMORY', 'USAGE', key) <= larger then return INELIGIBLE end
  if idle > 0 then
    -- A small number can be one object that many keys share, along with its idle time.
    if redis.call('OBJECT', 'REFCOUNT', key) > 1 then return UNKNOWN_IDLE end
    if redis.call('OBJECT', 'IDLETIME', key) < idle then return INELIGIBLE end
  end
end
