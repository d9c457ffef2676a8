-- Follows conditions.lua. Unlinks each key that still meets them, and equals its copy if it has one.
--
-- ARGV[5]       "", or a letter for each key: "t" if its copy is its text, "d" if it is the SHA-1 of its dump
-- ARGV[4 + 2i]  the expiry that KEYS[i] must still have
-- ARGV[5 + 2i]  its copy
-- Reply         each key's fate
local forms, fates, doomed = ARGV[5], {}, {}
for i, key in ipairs(KEYS) do
  local expiry = redis.call('PEXPIRETIME', key)
  fates[i] = objection(key, expiry) or forms ~= '' and expiry ~= tonumber(ARGV[4 + 2 * i]) and CHANGED or DONE
end
local TEXT = string.byte('t')
local texts = forms:find('t') and redis.call('MGET', unpack(KEYS))
for i, key in ipairs(KEYS) do
  if fates[i] == DONE and forms ~= '' then
    local now
    if forms:byte(i) == TEXT then now = texts[i] else now = redis.sha1hex(redis.call('DUMP', key)) end
    if now ~= ARGV[5 + 2 * i] then fates[i] = CHANGED end
  end
  if fates[i] == DONE then doomed[#doomed + 1] = key end
end
if #doomed > 0 then redis.call('UNLINK', unpack(doomed)) end
return fates
