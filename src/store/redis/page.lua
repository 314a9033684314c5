-- The members and scores of a sorted set that follow one, which may be gone. ARGV: the key, score, member, limit.
-- Redis cannot seek to a member among equal scores, so this halves the range of their ranks.
local set, score, member = KEYS[1], ARGV[2], ARGV[3]
local low, high = redis.call('ZCOUNT', set, '-inf', '(' .. score), redis.call('ZCOUNT', set, '-inf', score)
while low < high do
  local middle = math.floor((low + high) / 2)
  if redis.call('ZRANGE', set, middle, middle)[1] <= member then low = middle + 1 else high = middle end
end
return redis.call('ZRANGE', set, low, low + ARGV[4] - 1, 'WITHSCORES')
