-- The operations of the Redis store.

-- Why a key that exists cannot be had. A claim expires a day after its lease, since its holder may
-- still complete it.
local function refusal(key, token)
  local name, holder, event = look(key)
  local done = holder == '0' and history_of(key)
  -- Its time may be up, though no poll has forgotten it yet.
  if done and done.remembered_until <= now then return forget('done', '', key) end
  if event or holder == '0' then return 'duplicate' end
  if holder ~= token and call('PTTL', name) > DAY_MS then return 'busy' end
  call('DEL', name)
end

local function finish(event, ...)
  for _, follower in ipairs(event.followers and followers_of(event) or {}) do keep_as_history(follower, ...) end
  keep_as_history(event, ...)
  return leave(event, event.state == 'running')
end

-- Whether an operator may replay or discard it.
local function is_resting(event)
  return event and event.state and event.state ~= 'running' and not event.is_follower
end

local function add_step(name, entry)
  local earlier = call('HGET', name, 'steps') or ''
  call('HDEL', name, 'steps')
  call('HSET', name, 'steps', earlier .. entry)
end

function verbs.accept(key, conversation, lane, terms, envelope, body)
  local name, due, received = prefix .. 'key:' .. key, now, now
  local refused = call('EXISTS', name) == 1 and refusal(key)
  if refused then return refused end
  local fields = {
    'received', text(now), 'status', 'pending', 'lane', lane, 'terms', terms, 'envelope', envelope, 'body', body,
  }
  if conversation ~= '' then fields[13], fields[14] = 'conversation', conversation end
  if not has_room(redis.pcall('HSET', name, unpack(fields))) then
    -- History gives way to new events.
    if forget_first('done', '', '+inf', 256) == 0 then return 'full' end
    call('HSET', name, unpack(fields))
  end
  if conversation ~= '' then due = enter(key, conversation, nil, now) end
  if due ~= now and due ~= PARKED + now then
    received = due - PARKED
    call('HSET', name, 'received', text(received))
  end
  enlist(key, 'pending', lane, due)
  call('ZADD', arrivals('pending'), text(received), key)
  add_terms(terms, received, key)
  return 'applied'
end

function verbs.claim(key, token, lease)
  local name = prefix .. 'key:' .. key
  local reply = redis.pcall('SET', name, token, 'NX', 'PX', lease + DAY_MS)
  if reply and has_room(reply) then return 'applied' end
  if reply and call('EXISTS', name) == 0 then return 'full' end
  return refusal(key, token) or replace(name, token, lease + DAY_MS)
end

function verbs.renew(key, token, lease)
  local name, holder, event = look(key)
  if holder ~= token then return 'stale' end
  if event then
    call('ZREM', list('running', event.lane), key)
    enlist(key, 'running', event.lane, now + lease * 1000)
  else
    call('PEXPIRE', name, lease + DAY_MS)
  end
  return 'applied'
end

function verbs.complete(key, token, retention)
  local name, holder, event = look(key)
  if holder ~= token or event then return holder == '0' and 'duplicate' or 'stale' end
  remember(name, tonumber(retention))
  return 'applied'
end

function verbs.finish(key, token, ...)
  local _, holder, event = look(key)
  if holder == token and event then return finish(event, ...) end
  local done = holder == '0' and history_of(key)
  return holder == '0' and not (done and done.remembered_until <= now) and 'duplicate' or 'stale'
end

function verbs.release(key, token)
  local name, holder, event = look(key)
  if holder ~= token or event then return 'stale' end
  call('DEL', name)
  return 'applied'
end

function verbs.reschedule(key, token, lane, state, delay, message, attempted, holds, notes)
  local name, holder, event = look(key)
  if holder ~= token or not event then return 'stale' end
  call('HDEL', name, 'notes')
  call('HSET', name, 'error', message, 'notes', notes)
  if attempted == '0' then call('HINCRBY', name, 'attempts', -1) end
  return put(event, lane, state, now + delay * 1000, holds == '1')
end

function verbs.record_step(key, token, entry)
  local name, holder, event = look(key)
  if holder ~= token or not event then return 'stale' end
  add_step(name, entry)
  return 'applied'
end

function verbs.replay(key, from, lane, entry)
  local done = from == 'done' and history_of(key)
  if done then revive(done) end
  local name, _, event = look(key)
  if not is_resting(event) or event.state ~= from and not done then return 'stale' end
  call('HDEL', name, 'attempts', 'notes')
  if entry ~= '' then add_step(name, entry) end
  return put(event, lane, 'pending', now, true)
end

function verbs.discard(key, ...)
  local event = event_at(key)
  return is_resting(event) and finish(event, ...) or 'stale'
end

local function held_by(token, lane)
  local rows = {}
  for _, key in ipairs(call('ZRANGE', list('running', lane), 0, -1)) do
    if select(2, look(key)) == token then rows[#rows + 1] = row(key, 0, true) end
  end
  table.sort(rows, function(one, other) return one[5] < other[5] end)
  return rows
end

function verbs.take(token, lease, lane, max, max_bytes, due_from, lapsed, ahead, is_repeat)
  local rows = is_repeat == '1' and held_by(token, lane) or {}
  if #rows > 0 then return rows end
  local room, ends, running = tonumber(max_bytes), text(now + lease * 1000), {}
  local arrived = {}
  for _, state in ipairs(lapsed == '1' and { 'running', 'pending' } or { 'pending' }) do
    local interrupted, from, to, taken = 1, 0, now, {}
    if state == 'pending' then interrupted, from, to = 0, due_from, ahead == '1' and PARKED - 1 or now end
    local due = call('ZRANGEBYSCORE', list(state, lane), from, text(to), 'WITHSCORES', 'LIMIT', 0, max - #rows)
    for at = 1, #due, 2 do
      if room <= 0 then break end
      local found = row(due[at], due[at + 1], true)
      taken[#taken + 1] = due[at]
      -- An event that someone has deleted must not block those behind it.
      if found then
        found[2], found[3], found[4] = 'running', found[3] + 1, interrupted
        rows[#rows + 1] = found
        room = room - #found[10] - #found[11] - #(found[12] and found[12][5] or '')
      end
    end
    if #taken > 0 then delist(state, lane, unpack(taken)) end
  end
  for at, found in ipairs(rows) do
    call('HSET', prefix .. 'key:' .. found[1], 'status', 'running', 'token', token,
      'attempts', text(found[3]), 'interrupted', text(found[4]))
    running[2 * at - 1], running[2 * at] = ends, found[1]
    arrived[2 * at - 1], arrived[2 * at] = text(found[5]), found[1]
  end
  if #rows > 0 then
    call('ZADD', changing('running', lane), unpack(running))
    call('ZADD', arrivals('running'), unpack(arrived))
  end
  return rows
end

local function poll(due_by)
  local found, has_more_to_forget = {}, 0
  each_list(due_by, function(due, state, name, lane)
    if is_live(state) then
      found[#found + 1] = { name, lane, state == 'running' and 1 or 0, due }
      return
    end
    use_scope(name)
    if forget_first(state, lane, text(now), 1024) == 1024 then has_more_to_forget = 1 end
  end)
  return { found, has_more_to_forget }
end

-- A user who may not publish may not subscribe either, so its workers go on polling.
function verbs.notify(channel)
  redis.pcall('PUBLISH', channel, '')
  return 'applied'
end

function verbs.announce(token, lease, routes)
  for _, gone in ipairs(call('ZRANGEBYSCORE', 'hookseal:workers', '-inf', now - ARGV[1])) do
    call('ZREM', 'hookseal:workers', gone)
    call('HDEL', 'hookseal:routes', gone)
  end
  call('HDEL', 'hookseal:routes', token)
  call('HSET', 'hookseal:routes', token, routes)
  call('ZADD', 'hookseal:workers', now + lease * 1000, token)
  return 'applied'
end

function verbs.announcements()
  local found = {}
  for _, token in ipairs(call('ZRANGEBYSCORE', 'hookseal:workers', now + 1, '+inf')) do
    found[#found + 1] = call('HGET', 'hookseal:routes', token) or nil
  end
  return found
end
