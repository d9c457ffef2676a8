-- Follows trim_rule.lua. Counts some of the entries that one stream would lose.
--
-- ARGV[7]  where to start, as XRANGE takes it
-- Reply    how many there are, and the id of the last
if redis.call('TYPE', KEYS[1]).ok ~= 'stream' then return {0, ''} end
local bound, stays = streamBound(KEYS[1])
local entries = redis.call('XRANGE', KEYS[1], ARGV[7], (stays and '(' or '') .. bound, 'COUNT', 300)
return {#entries, #entries > 0 and entries[#entries][1] or ''}
