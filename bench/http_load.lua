-- wrk -s http_load.lua URL -- FILE: posts the lines of FILE in turn, and ends with a line of JSON.
-- The lines of a .hex file spell binary bodies.
local requests, last = {}, 0

local function from_hex(line)
    return (line:gsub("..", function(pair) return string.char(tonumber(pair, 16)) end))
end

function init(arguments)
    for line in io.lines(arguments[1]) do
        local body = arguments[1]:match("%.hex$") and from_hex(line) or line
        requests[#requests + 1] = wrk.format("POST", nil, nil, body)
        wrk.method, wrk.body = "POST", body
    end
    -- wrk copies whatever `request` returns, which for megabytes would hold its core.
    if #requests == 1 then
        request = nil
    end
end

function request()
    last = last % #requests + 1
    return requests[last]
end

function done(summary, latency)
    local errors = summary.errors
    print(string.format(
        '{"requests": %d, "seconds": %f, "median": %f, "p99": %f, "errors": %d}',
        summary.requests, summary.duration / 1e6,
        latency:percentile(50) / 1e6, latency:percentile(99) / 1e6,
        errors.connect + errors.read + errors.write + errors.status + errors.timeout))
end
