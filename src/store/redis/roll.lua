-- Notes that a worker lives, or with a term of 0 that it has left. ARGV: the key, the worker, term in milliseconds.
-- Gives all that live.
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
-- A full Redis refuses only a script's first write, and never one that deletes.
redis.call('ZREM', KEYS[1], ARGV[2])
if ARGV[3] ~= '0' then redis.call('ZADD', KEYS[1], string.format('%d', now + ARGV[3]), ARGV[2]) end
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', string.format('%d', now))
return redis.call('ZRANGE', KEYS[1], 0, -1)
