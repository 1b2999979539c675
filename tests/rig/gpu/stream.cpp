#include "tests/rig/gpu/stream.hpp"

#include "tests/rig/gpu/memory.hpp"

#include <algorithm>

namespace rig {
namespace {

struct schedule {
    std::vector<std::weak_ptr<queue>> queues;
    std::shared_ptr<queue> legacy[RIG_MAX_GPUS];
    uint64_t clock = 0, running = 0;
};

schedule &all() {
    static auto *const made = new schedule();
    return *made;
}

std::vector<std::shared_ptr<queue>> every_queue() {
    std::vector<std::shared_ptr<queue>> alive;
    for (const auto &entry : all().queues)
        if (auto stream = entry.lock())
            alive.push_back(stream);
    all().queues.assign(alive.begin(), alive.end());
    return alive;
}

const void *this_thread() {
    return &last_error();
}

void run_to(queue &stream, uint64_t position) {
    while (stream.finished < position) {
        const work item = std::move(stream.pending.front());
        stream.pending.pop_front();
        stream.finished++;
        device &owner = device_at(item.device);
        const blame scope(item.name);
        all().running = item.moment;
        try {
            if (!owner.sticky_error)
                item.action();
        } catch (const failure &caught) {
            owner.sticky_error = static_cast<cudaError_t>(caught.code);
        }
    }
}

void push(queue &stream, work item) {
    item.moment = next_moment();
    stream.pending.push_back(std::move(item));
    stream.submitted++;
}

void push_wait(queue &stream, const std::shared_ptr<queue> &other, uint64_t position) {
    if (other.get() != &stream && other->finished < position)
        push(stream, {"wait", stream.device, [other, position] { run_to(*other, position); }});
}

/* The legacy stream and its device's blocking streams wait for each other. */
void order_with_legacy(queue &stream) {
    if (!stream.legacy && !stream.blocking)
        return;
    for (const auto &other : every_queue()) {
        if (other->device != stream.device || !(stream.legacy ? other->blocking : other->legacy))
            continue;
        if (other->capture)
            other->capture->invalid = true;
        require(!other->capture, cudaErrorStreamCaptureImplicit,
                "it used the legacy stream while a blocking stream is capturing");
        push_wait(stream, other, other->submitted);
    }
}

void spoil_unless(bool condition, capture &active, cudaError_t code, const char *mistake) {
    active.invalid = active.invalid || !condition;
    require(condition, code, mistake);
}

void join_capture(queue &stream, const mark &point) {
    require(!point.capture->ended, cudaErrorInvalidValue,
            "the event was last recorded in a capture that has ended");
    spoil_unless(!stream.legacy, *point.capture, cudaErrorStreamCaptureImplicit,
                 "the legacy stream cannot join a capture");
    spoil_unless(!stream.capture || stream.capture == point.capture, *point.capture,
                 cudaErrorStreamCaptureMerge, "it would merge two captures");
    if (!stream.capture)
        point.capture->members.push_back(&stream);
    stream.capture = point.capture;
    for (const auto &[other, count] : point.follows)
        stream.follows[other] = std::max(stream.follows[other], count);
}

} // namespace

std::shared_ptr<queue> make_queue(int device, bool blocking) {
    auto made = std::make_shared<queue>();
    made->device = device;
    made->blocking = blocking;
    all().queues.push_back(made);
    return made;
}

queue &queue_of(cudaStream_t stream) {
    int device = current_device();
    if (stream && stream != cudaStreamLegacy)
        return *live(stream, cudaErrorInvalidResourceHandle).queue;
    auto &legacy = all().legacy[device];
    if (!legacy) {
        legacy = make_queue(device, false);
        legacy->legacy = true;
    }
    return *legacy;
}

queue &launch_queue(cudaStream_t stream) {
    queue &found = queue_of(stream);
    require(found.device == current_device(), cudaErrorInvalidResourceHandle,
            "the stream does not belong to the current device");
    require_healthy(found.device);
    return found;
}

void submit(queue &stream, std::function<void()> action) {
    submit(stream, {blame::current(), stream.device, std::move(action)});
}

void submit(queue &stream, work item) {
    require_healthy(stream.device);
    if (stream.capture) {
        if (stream.capture->invalid)
            fail(cudaErrorStreamCaptureInvalidated);
        stream.capture->nodes.push_back(std::move(item));
        stream.follows[&stream]++;
        return;
    }
    order_with_legacy(stream);
    push(stream, std::move(item));
}

mark record(queue &stream) {
    if (!stream.capture)
        order_with_legacy(stream);
    return {stream.shared_from_this(), stream.submitted, stream.capture, stream.follows};
}

void wait_for(queue &stream, const mark &point) {
    if (point.capture)
        join_capture(stream, point);
    else if (point.stream && stream.capture)
        spoil_unless(false, *stream.capture, cudaErrorStreamCaptureIsolation,
                     "a capturing stream waits for work outside its capture");
    else if (point.stream)
        push_wait(stream, point.stream, point.position);
}

void finish(const mark &point) {
    if (point.stream)
        run_to(*point.stream, point.position);
    close_memory(oldest_pending_moment());
}

void finish_device(int device) {
    for (const auto &stream : every_queue()) {
        if (stream->device != device)
            continue;
        forbid_in_capture(stream->capture.get());
        finish(record(*stream));
    }
}

uint64_t next_moment() {
    return ++all().clock;
}

uint64_t running_moment() {
    return all().running;
}

uint64_t oldest_pending_moment() {
    uint64_t oldest = UINT64_MAX;
    for (const auto &stream : every_queue())
        if (!stream->pending.empty())
            oldest = std::min(oldest, stream->pending.front().moment);
    return oldest;
}

void begin_capture(queue &stream, cudaStreamCaptureMode mode) {
    require(!stream.legacy, cudaErrorStreamCaptureUnsupported, "the legacy stream cannot capture");
    require(!stream.capture, cudaErrorIllegalState, "the stream is capturing already");
    stream.capture =
        std::make_shared<capture>(capture{{}, {&stream}, mode, this_thread(), false, false});
}

std::vector<work> end_capture(queue &stream) {
    const std::shared_ptr<capture> active = stream.capture;
    require(active != nullptr, cudaErrorIllegalState, "the stream is not capturing");
    require(active->members.front() == &stream, cudaErrorStreamCaptureUnmatched,
            "another stream began the capture");
    require(active->mode == cudaStreamCaptureModeRelaxed || active->thread == this_thread(),
            cudaErrorStreamCaptureWrongThread, "another thread began the capture");
    progress followed = stream.follows;
    bool joined = true;
    for (queue *member : active->members) {
        joined = joined && followed[member] == member->follows[member];
        member->capture.reset();
        member->follows.clear();
    }
    active->ended = true;
    if (active->invalid)
        fail(cudaErrorStreamCaptureInvalidated);
    require(joined, cudaErrorStreamCaptureUnjoined, "a stream that forked was not joined again");
    return std::move(active->nodes);
}

void forbid_in_capture(capture *active) {
    if (active)
        spoil_unless(false, *active, cudaErrorStreamCaptureUnsupported,
                     "it is not allowed during a capture");
}

void forbid_during_captures() {
    for (const auto &stream : every_queue()) {
        capture *active = stream->capture.get();
        if (active && active->mode != cudaStreamCaptureModeRelaxed &&
            (active->thread == this_thread() || active->mode == cudaStreamCaptureModeGlobal))
            forbid_in_capture(active);
    }
}

} // namespace rig
