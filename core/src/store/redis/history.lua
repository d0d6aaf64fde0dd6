-- Events that are done. Each is packed into a string, which takes a third of the memory of a hash.

-- The history of an event that is done, or nil.
local function history_of(key)
  local value = call('MGET', prefix .. 'key:' .. key)[1]
  if not value or string.sub(value, 1, 2) ~= '0:' then return end
  local f = cmsgpack.unpack(string.sub(value, 3))
  return {
    key = key, received = f[1], due = f[2], remembered_until = f[3], attempts = f[4], terms = f[5],
    conversation = f[6], envelope = f[7], error = f[8], notes = f[9], steps = f[10], body = f[11],
  }
end

local function history_row(done, with_body)
  return { done.key, 'done', done.attempts, 0, done.received, done.due, now, done.conversation, '',
    done.envelope, with_body and done.body or '', { done.error, false, false, done.notes, done.steps } }
end

local function remember(name, retention)
  if retention > 0 then replace(name, '0', text(retention)) else call('DEL', name) end
end

-- Finishes one event, without a thought for its line.
local function keep_as_history(event, retention, time, keeps_body, notes, steps)
  delist(event.state, event.lane, event.key)
  if time == '0' then
    remove_terms(event.terms, event.received, event.key)
    return remember(event.name, tonumber(retention))
  end
  local f = call('HMGET', event.name, 'attempts', 'envelope', 'error', keeps_body == '1' and 'body' or '')
  local due = now + time * 1000
  call('SET', event.name, '0:' .. cmsgpack.pack({
    event.received, due, now + retention * 1000, tonumber(f[1] or 0), event.terms,
    event.conversation or '', f[2], f[3] or '', notes, steps, f[4] or '',
  }))
  enlist(event.key, 'done', '', due)
  call('ZADD', arrivals('done'), text(event.received), event.key)
end

-- Makes an event that is done a dead one with nothing begun, for a replay to take from there.
local function revive(done)
  local name = prefix .. 'key:' .. done.key
  delist('done', '', done.key)
  call('DEL', name)
  call('HSET', name, 'received', text(done.received), 'status', 'dead', 'lane', '', 'terms', done.terms,
    'envelope', done.envelope, 'body', done.body)
  if done.conversation ~= '' then call('HSET', name, 'conversation', done.conversation, 'aside', 1) end
end

-- Forgets an event that is unhandled or done, but for its id if that is still to be remembered.
local function forget(state, lane, key)
  delist(state, lane, key)
  local event = state == 'done' and history_of(key) or event_at(key)
  if not event or (event.state or 'done') ~= state then return end
  remove_terms(event.terms, event.received, key)
  remember(prefix .. 'key:' .. key, math.floor(((event.remembered_until or now) - now) / 1000))
end

-- Forgets the first events of a list that are due by then, and says how many there were.
local function forget_first(state, lane, due_by, limit)
  local keys = call('ZRANGEBYSCORE', list(state, lane), '-inf', due_by, 'LIMIT', 0, limit)
  for _, key in ipairs(keys) do forget(state, lane, key) end
  return #keys
end
