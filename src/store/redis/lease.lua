-- Takes or extends the lease. ARGV: the key, owner, label, term in milliseconds, our format.
-- Gives the stored format and, unless that is not ours or another holds the lease, the number of the last commit.
local lease, owner = KEYS[1], ARGV[2]
local held = redis.call('HMGET', lease, 'owner', 'until', 'commit', 'format')
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local format = tonumber(held[4] or 0)
if (format > 0 and format ~= tonumber(ARGV[5])) or (held[1] ~= owner and now < tonumber(held[2] or 0)) then
  return {format, false}
end
-- A full Redis refuses only a script's first write, and never one that deletes.
redis.call('HDEL', lease, 'until')
redis.call('HSET', lease, 'owner', owner, 'label', ARGV[3], 'until', string.format('%d', now + ARGV[4]), 'format', ARGV[5])
return {format, held[3] or '0'}
