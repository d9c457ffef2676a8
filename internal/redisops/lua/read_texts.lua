-- Reads the keys that are short strings.
--
-- ARGV[1]  the offset of the last byte to read. A string that reaches it is too long.
-- Reply    for each key its text, or 0 if it is not a short string; and then its expiry
local last, reply = tonumber(ARGV[1]), {}
for i, key in ipairs(KEYS) do
  local text = redis.pcall('GETRANGE', key, '0', ARGV[1])
  local short = type(text) == 'string' and #text <= last
  reply[2 * i - 1] = short and text or 0
  reply[2 * i] = short and redis.call('PEXPIRETIME', key) or 0
end
return reply
