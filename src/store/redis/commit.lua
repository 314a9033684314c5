-- One commit. ARGV: the lease's key, a key that never exists, owner, last number, number, digest, 1 if it may run in
-- a full Redis; then checks, 0, writes. Each command is its number of words, then the words.
-- Gives nil if fenced, a non-empty array that a check gave, or else the errors among the writes.
-- The key that never exists keeps the script from starting while the slot moves, when its keys could be on two nodes.
local lease = KEYS[1]
local held = redis.call('HMGET', lease, 'owner', 'commit', 'digest')
local repeated = held[2] == ARGV[5] and held[3] == ARGV[6]
if held[1] ~= ARGV[3] or not (repeated or (held[2] or '0') == ARGV[4]) then return false end
local at = 8
local function run(call)
  local first = at + 1
  at = first + ARGV[at]
  return call(unpack(ARGV, first, at - 1))
end
while not repeated and ARGV[at] ~= '0' do
  local reply = run(redis.call)
  if type(reply) == 'table' and #reply > 0 then return reply end
end
-- A full Redis refuses only a script's first write, and never one that deletes.
if repeated or ARGV[7] == '1' then redis.call('HDEL', lease, 'digest') end
-- A repeat writes this again, so that WAIT has something to wait for.
redis.call('HSET', lease, 'commit', ARGV[5], 'digest', ARGV[6])
local errors = {}
at = at + 1
while not repeated and ARGV[at] do
  local reply = run(redis.pcall)
  if type(reply) == 'table' and reply.err then errors[#errors + 1] = reply end
end
return errors
