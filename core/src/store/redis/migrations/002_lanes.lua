-- Format 2: moves the events of format 1 into the unlabelled lane, and from there into their own.
--
-- Format 1 listed its scopes in hookseal:scopes, and kept a scope's keys in the sorted sets state:0 to
-- state:3. A process that still runs it cannot be stopped from adding to those until it reconnects. So
-- every poll looks there too, which costs one command once they are empty.

local NUMBERED_STATES = { [0] = 'pending', 'running', 'dead', 'unhandled' }
-- Only a worker knows the scheme that gives each event's conversation.
local UNLABELLED = '%'
-- The events of format 1 share this term.
local NO_TERM = string.rep('\0', 8)

local function adopt(key, state, due, is_late)
  local name = prefix .. 'key:' .. key
  if call('TYPE', name).ok ~= 'hash' then return end
  local envelope, received = unpack(call('HMGET', name, 'facts', 'received'))
  if not envelope then return end
  call('HDEL', name, 'facts', 'state')
  call('HSET', name, 'envelope', envelope, 'lane', UNLABELLED, 'status', state, 'terms', NO_TERM)
  if is_late then call('HSET', name, 'late', 1) end
  enlist(key, state, UNLABELLED, tonumber(due))
  call('ZADD', arrivals(state), received, key)
  add_terms(NO_TERM, tonumber(received), key)
end

-- Moves up to a thousand events, and says whether more may be left. What an earlier release stores while
-- this one runs is `is_late`. If that release had no handler for it, it gets another chance.
local function adopt_format_1(is_late)
  local room = 1000
  for _, name in ipairs(call('SMEMBERS', 'hookseal:scopes')) do
    use_scope(name)
    for number = 0, 3 do
      local old, state = prefix .. 'state:' .. number, NUMBERED_STATES[number]
      local found = call('ZRANGE', old, 0, room - 1, 'WITHSCORES')
      for at = 1, #found, 2 do
        call('ZREM', old, found[at])
        if is_late and state == 'unhandled' then
          adopt(found[at], 'pending', now)
        else
          adopt(found[at], state, found[at + 1], is_late)
        end
      end
      room = room - #found / 2
      if room == 0 then return true end
    end
    call('SREM', 'hookseal:scopes', name)
  end
  return false
end

-- Gives the format that the store has now. The caller repeats it until that is 2 or later.
function verbs.migrate()
  local format = tonumber(call('GET', 'hookseal:format') or 1)
  if format >= 2 or adopt_format_1(false) then return format end
  call('DEL', 'hookseal:format')
  call('SET', 'hookseal:format', 2)
  return 2
end

function verbs.poll(ahead)
  adopt_format_1(true)
  return poll(now + ahead * 1000)
end

local function first_unlabelled(state, limit)
  local find = range(list(state, UNLABELLED), 'SCORE', '-inf', '+inf', '0', limit)
  return add_first({}, changing(state, UNLABELLED), find, in_state(state, true))
end

-- A label ends a lease. So a late event keeps its lease until that lapses, or everything that the earlier
-- release handles beside this one would run twice.
function verbs.unlabelled(limit)
  local rows = {}
  for _, found in ipairs(first_unlabelled('running', limit)) do
    local key, due = found[1], found[6]
    if due <= now or call('HEXISTS', prefix .. 'key:' .. key, 'late') == 0 then rows[#rows + 1] = found end
  end
  for _, found in ipairs(first_unlabelled('pending', limit - #rows)) do rows[#rows + 1] = found end
  return rows
end

function verbs.label(key, conversation, lane, holds)
  local event = event_at(key)
  if not event or event.lane ~= UNLABELLED then return 'stale' end
  local due = tonumber(call('ZSCORE', list(event.state, UNLABELLED), key))
  call('HDEL', event.name, 'conversation')
  if conversation ~= '' then call('HSET', event.name, 'conversation', conversation, 'aside', 1) end
  return put(event_at(key), lane, event.state, due, holds == '1')
end
