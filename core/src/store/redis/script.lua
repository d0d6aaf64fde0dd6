-- Performs a batch of operations atomically. Each takes eight arguments and gives one reply: a list
-- of rows, or 0 stale, 1 applied, 2 duplicate, 3 busy, 5 out of memory.
--
-- Under hookseal:{SCOPE}:
--   key:KEY   a hash for an unfinished event; else a claim's token, or "0" when finished
--   state:N   the keys in state N (0 pending, 1 running, 2 dead, 3 unhandled), by when they are due
--   started   the pending and running keys that were taken before, by when they were received
--
-- Times are in microseconds. A full Redis allows a script to write once it has deleted something,
-- so every step of a worker deletes first, and a full store can still be drained.

local call = redis.call
local time = call('TIME')
local now = time[1] * 1000000 + time[2]
local DAY_MS = 86400000
local prefix, scope, key, name, token, millis, number, text, body
local registered

local function row(member, with_body)
  local event = prefix .. 'key:' .. member
  local f = call('HMGET', event, 'state', 'attempts', 'received', 'error', 'facts')
  if not f[5] then return nil end
  local state = f[1] or '0'
  local due = call('ZSCORE', prefix .. 'state:' .. state, member)
  return { member, tonumber(state), tonumber(f[2] or 0), math.floor(f[3] / 1000),
    math.floor(due / 1000), f[4] or '', f[5], with_body and call('HGET', event, 'body') or '' }
end

local function move(member, from, to, due, holder)
  local event = prefix .. 'key:' .. member
  call('ZREM', prefix .. 'state:' .. from, member)
  call('ZADD', prefix .. 'state:' .. to, due, member)
  call('HSET', event, 'state', to, 'token', holder)
  if to < 2 then
    call('ZADD', prefix .. 'started', call('HGET', event, 'received'), member)
  else
    call('ZREM', prefix .. 'started', member)
  end
end

local function has_room(reply)
  if type(reply) ~= 'table' or not reply.err then return true end
  if not string.find(reply.err, 'OOM') then error(reply) end
end

-- Overwrites the key, even in a full Redis.
local function replace(value, lifetime)
  if not has_room(redis.pcall('SET', name, value, 'PX', lifetime)) then
    call('DEL', name)
    call('SET', name, value, 'PX', lifetime)
  end
  return 1
end

local function finish(state)
  if state then
    call('ZREM', prefix .. 'state:' .. state, key)
    call('ZREM', prefix .. 'started', key)
  end
  return millis == '0' and call('DEL', name) or replace('0', millis)
end

-- The event's state if the key is stored, and its latest token. MGET passes over a hash.
local function look()
  local value = call('MGET', name)[1]
  if value then return nil, string.match(value, '^%d+') end
  local f = call('HMGET', name, 'state', 'token', 'received')
  if f[3] then return tonumber(f[1] or 0), f[2] end
end

-- Why a key that exists cannot be had. A claim expires a day after its lease, since its holder may
-- still complete it.
local function refusal()
  local state, holder = look()
  if state or holder == '0' then return 2 end
  if holder ~= token and call('PTTL', name) > DAY_MS then return 3 end
  call('DEL', name)
end

local function due_in(state, limit)
  return call('ZRANGEBYSCORE', prefix .. 'state:' .. state, '-inf', now, 'LIMIT', 0, limit)
end

local verbs = {}

function verbs.accept()
  local refused = call('EXISTS', name) == 1 and refusal()
  if refused then return refused end
  if not has_room(redis.pcall('HSET', name, 'received', now, 'facts', text, 'body', body)) then
    return 5
  end
  call('ZADD', prefix .. 'state:0', now, key)
  if registered ~= scope then
    call('SADD', 'hookseal:scopes', scope)
    registered = scope
  end
  return 1
end

function verbs.claim()
  local reply = redis.pcall('SET', name, token, 'NX', 'PX', millis + DAY_MS)
  if reply and has_room(reply) then return 1 end
  if reply and call('EXISTS', name) == 0 then return 5 end
  return refusal() or replace(token, millis + DAY_MS)
end

function verbs.take()
  for _, member in ipairs(due_in(3, 256)) do
    call('DEL', prefix .. 'key:' .. member)
    call('ZREM', prefix .. 'state:3', member)
  end
  local rows = {}
  for state = 1, 0, -1 do
    for _, member in ipairs(due_in(state, number - #rows)) do
      local found = row(member, true)
      if found then
        rows[#rows + 1] = found
        move(member, state, 1, now + millis * 1000, token)
        call('HINCRBY', prefix .. 'key:' .. member, 'attempts', 1)
      else
        -- Someone deleted the event; it must not block those behind it.
        call('ZREM', prefix .. 'state:' .. state, member)
        call('ZREM', prefix .. 'started', member)
      end
    end
  end
  return rows
end

function verbs.renew()
  local state, holder = look()
  if holder ~= token then return 0 end
  if not state then return call('PEXPIRE', name, millis + DAY_MS) end
  move(key, state, state, now + millis * 1000, token)
  return 1
end

function verbs.complete()
  local state, holder = look()
  return holder == token and finish(state) or 0
end

function verbs.release()
  local state, holder = look()
  return holder == token and not state and call('DEL', name) or 0
end

function verbs.shelve()
  local state, holder = look()
  if holder ~= token or not state then return 0 end
  move(key, state, number % 4, now + millis * 1000, '')
  call('HSET', name, 'error', text)
  if tonumber(number) >= 4 then call('HINCRBY', name, 'attempts', -1) end
  return 1
end

function verbs.replay()
  local state = look()
  if not state or state == 1 then return 0 end
  move(key, state, 0, now, '')
  call('HSET', name, 'attempts', 0)
  return 1
end

function verbs.discard()
  local state = look()
  return state and state ~= 1 and finish(state) or 0
end

function verbs.get()
  return { look() and row(key, true) }
end

-- Here `token` and `millis` are the first and last rank.
function verbs.list()
  local rows = {}
  for _, member in ipairs(call('ZRANGE', prefix .. 'state:' .. number, token, millis)) do
    rows[#rows + 1] = row(member, false)
  end
  return rows
end

-- The size of each state, then the oldest age in milliseconds. An event that was never taken is due
-- when it was received, so the first pending one is older than any such event behind it.
function verbs.counts()
  local counts = {}
  for state = 0, 3 do counts[state + 1] = call('ZCARD', prefix .. 'state:' .. state) end
  local oldest = now
  for _, set in ipairs({ 'state:0', 'started' }) do
    local first = call('ZRANGE', prefix .. set, 0, 0, 'WITHSCORES')[2]
    oldest = math.min(oldest, tonumber(first or now))
  end
  counts[5] = math.floor((now - oldest) / 1000)
  return counts
end

local replies = {}
for at = 1, #ARGV, 8 do
  scope, key, token, millis, number, text, body = unpack(ARGV, at + 1, at + 7)
  prefix = 'hookseal:{' .. scope .. '}:'
  name = prefix .. 'key:' .. key
  replies[#replies + 1] = verbs[ARGV[at]]()
  -- Keeps the events of one batch in order.
  now = now + 1
end
return replies
