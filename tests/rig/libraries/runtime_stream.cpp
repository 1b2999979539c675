/* The stand-in runtime: streams, events and graphs. */
#include "tests/rig/libraries/runtime.hpp"

#include <chrono>

using namespace rig;

struct CUevent_st {
    static constexpr const char *kind = "event";
    int device;
    bool timed;
    mark point;
    std::shared_ptr<std::chrono::steady_clock::time_point> reached;
};

struct CUgraph_st {
    static constexpr const char *kind = "graph";
    std::vector<work> nodes;
};

struct CUgraphExec_st {
    static constexpr const char *kind = "executable graph";
    std::vector<work> nodes;
};

namespace {

constexpr cudaError_t bad_handle = cudaErrorInvalidResourceHandle;

void synchronize(const mark &point) {
    if (point.capture && point.capture->ended)
        require(false, cudaErrorCapturedEvent, "the event was last recorded in a capture");
    forbid_in_capture(point.capture.get());
    forbid_during_captures();
    finish(point);
    if (point.stream)
        require_healthy(point.stream->device);
}

template <typename Object> cudaError_t destroy_call(const char *name, Object *handle) {
    return runtime_call(name, role::releases, [&] {
        current_device();
        destroy(handle, bad_handle);
        healthy_device();
    });
}

} // namespace

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *pStream, unsigned flags) {
    return runtime_call(__func__, role::allocates, [&] {
        require(flags <= cudaStreamNonBlocking, cudaErrorInvalidValue, "there is no such flag");
        auto made = make_queue(healthy_device(), flags != cudaStreamNonBlocking);
        (result(pStream) = create<CUstream_st>())->queue = made;
    });
}

/* The work that is left still runs, but nothing may rely on when. */
cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    return runtime_call(__func__, role::releases, [&] {
        current_device();
        queue &dying = *live(stream, bad_handle).queue;
        require(!dying.capture, cudaErrorStreamCaptureUnsupported, "the stream is still capturing");
        finish(record(dying));
        destroy(stream, bad_handle);
        healthy_device();
    });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    return runtime_call(__func__, role::waits, [&] { synchronize(record(queue_of(stream))); });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
    return runtime_call(__func__, [&] {
        require(flags == 0, cudaErrorInvalidValue, "the rig takes no flags here");
        require_healthy(queue_of(stream).device);
        wait_for(queue_of(stream), live(event, bad_handle).point);
    });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) {
    return runtime_call(__func__, role::allocates, [&] {
        require(!(flags & ~(cudaEventBlockingSync | cudaEventDisableTiming)), cudaErrorInvalidValue,
                "there is no such flag");
        int device = healthy_device();
        (result(event) = create<CUevent_st>())->device = device;
        (*event)->timed = !(flags & cudaEventDisableTiming);
    });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    return runtime_call(__func__, [&] {
        queue &source = queue_of(stream);
        require(live(event, bad_handle).device == source.device, bad_handle,
                "the event and the stream belong to different devices");
        require_healthy(source.device);
        event->reached = nullptr;
        if (event->timed && !source.capture) {
            event->reached = std::make_shared<std::chrono::steady_clock::time_point>();
            submit(source, [time = event->reached] { *time = std::chrono::steady_clock::now(); });
        }
        event->point = record(source);
    });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
    return runtime_call(__func__, role::waits, [&] {
        current_device();
        synchronize(live(event, bad_handle).point);
    });
}

/* The time is the host's, and says nothing of a GPU's. */
cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t start, cudaEvent_t end) {
    return runtime_call(__func__, [&] {
        healthy_device();
        for (cudaEvent_t event : {start, end}) {
            require(live(event, bad_handle).reached && event->device == start->device, bad_handle,
                    "an event has no timing, was not recorded, or is another device's");
            if (event->point.stream->finished < event->point.position)
                fail(cudaErrorNotReady);
        }
        result(ms) =
            std::chrono::duration<float, std::milli>(*end->reached - *start->reached).count();
    });
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    return destroy_call(__func__, event);
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
    return runtime_call(__func__, [&] {
        require(mode <= cudaStreamCaptureModeRelaxed, cudaErrorInvalidValue,
                "there is no such mode");
        require_healthy(queue_of(stream).device);
        begin_capture(queue_of(stream), mode);
    });
}

/* The capture ends even if the call fails. */
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *pGraph) {
    cudaGraph_t made = nullptr;
    cudaError_t status = runtime_call(__func__, role::releases, [&] {
        result(pGraph) = nullptr;
        std::vector<work> nodes = end_capture(queue_of(stream));
        require_healthy(queue_of(stream).device);
        (made = create<CUgraph_st>())->nodes = std::move(nodes);
    });
    if (status == cudaSuccess)
        *pGraph = made;
    else if (made)
        with_lock([&] { destroy(made, bad_handle); });
    return status;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus *pCaptureStatus) {
    return runtime_call(__func__, [&] {
        const capture *active = queue_of(stream).capture.get();
        result(pCaptureStatus) = !active           ? cudaStreamCaptureStatusNone
                                 : active->invalid ? cudaStreamCaptureStatusInvalidated
                                                   : cudaStreamCaptureStatusActive;
    });
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *pGraphExec, cudaGraph_t graph,
                                          unsigned long long flags) {
    return runtime_call(__func__, role::allocates, [&] {
        healthy_device();
        require(flags == 0, cudaErrorInvalidValue, "the rig takes no flags here");
        const std::vector<work> &nodes = live(graph, bad_handle).nodes;
        (result(pGraphExec) = create<CUgraphExec_st>())->nodes = nodes;
    });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graphExec, cudaStream_t stream) {
    return runtime_call(__func__, [&] {
        queue &target = queue_of(stream);
        forbid_in_capture(target.capture.get());
        for (const work &node : live(graphExec, bad_handle).nodes)
            submit(target, node);
    });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
    return destroy_call(__func__, graph);
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graphExec) {
    return destroy_call(__func__, graphExec);
}
