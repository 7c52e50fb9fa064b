package e2e

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	controlClients  = 3
	controlPatience = 4 * time.Second
)

// controlState is what the API says of a pipeline.
type controlState struct {
	Base    int
	Version string
	Paused  bool
}

// controlCall is "get", "apply", "pause" or "resume". Its message is no other call's.
type controlCall struct {
	kind, message string
	base          int
}

// controlResult has all the state for a get, and the new version for an apply.
type controlResult struct {
	controlState
	stale, unknown bool
}

// controlModel is for histories in which each apply sends a new version.
func controlModel(initial controlState) porcupine.Model {
	return porcupine.Model{
		Init: func() any { return initial },
		Step: func(before, input, output any) (bool, any) {
			state, call, result := before.(controlState), input.(controlCall), output.(controlResult)
			switch {
			case call.kind == "get":
				return result.controlState == state, state
			case result.stale:
				return call.kind == "apply" && call.base != state.Base, state
			case call.kind == "apply":
				return call.base == state.Base && result.Base > state.Base, controlState{result.Base, result.Version, state.Paused}
			}
			state.Paused = call.kind == "pause"
			return true, state
		},
	}
}

// controlHistory is what some clients asked of any node about one pipeline, and were told.
type controlHistory struct {
	members []*member
	topic   *kafkaTopic
	initial controlState
	began   time.Time
	stops   []func()

	mutex      sync.Mutex
	operations []porcupine.Operation
}

// steeredPipeline reads nothing, so its pauses hold up no table.
func (k *kafkaTopic) steeredPipeline(variant int) string {
	return fmt.Sprintf("  - {name: steered, commit_interval: 1s, takeover_after: %ds, source: {kafka: {brokers: [%q], topics: [%s]}}}\n", 3600+variant, k.address, k.name)
}

func (c *cluster) steer(t *testing.T, topic *kafkaTopic, draw *rand.Rand) *controlHistory {
	t.Helper()
	h := &controlHistory{members: c.members, topic: topic, began: time.Now()}
	await(t, func() error {
		return errors.Join(c.members[0].call(t.Context(), http.MethodGet, "/v1/pipelines/steered", nil, &h.initial), expect(h.initial.Base > 0, "it has no version"))
	})
	for client := range controlClients {
		d, base, calls := dice{rand.New(rand.NewPCG(draw.Uint64(), 0))}, h.initial.Base, 0
		h.stops = append(h.stops, repeat(t, 700*time.Millisecond, func() {
			calls++
			number := calls*controlClients + client
			call := controlCall{d.text("get", "get", "get", "get", "apply", "apply", "pause", "resume"), fmt.Sprint("call ", number), base}
			base = max(base, h.record(t.Context(), client, pick(d, h.members), call, number).Base)
		}))
	}
	return h
}

func (h *controlHistory) record(ctx context.Context, client int, m *member, call controlCall, variant int) (result controlResult) {
	ctx, cancel := context.WithTimeout(ctx, controlPatience)
	defer cancel()
	const path = "/v1/pipelines/steered"
	var err error
	sent := time.Since(h.began)
	switch call.kind {
	case "get":
		err = m.call(ctx, http.MethodGet, path, nil, &result.controlState)
	case "apply":
		var done versionSwitch
		err = m.call(ctx, http.MethodPut, path, settingsMap{"yaml": "pipelines:\n" + h.topic.steeredPipeline(variant), "base": call.base, "message": call.message}, &done)
		result.Base, result.Version = done.Checkpoint, done.To
	default:
		err = m.call(ctx, http.MethodPost, path+"/"+call.kind, settingsMap{"message": call.message}, nil)
	}
	// Any other refusal is like no answer, but for the promise that nothing was done.
	refusal, refused := errors.AsType[*refusalError](err)
	result.stale = refused && refusal.code == http.StatusConflict
	result.unknown = err != nil && !result.stale
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.operations = append(h.operations, porcupine.Operation{ClientId: client, Input: call, Call: int64(sent), Output: result, Return: int64(time.Since(h.began)), Metadata: err})
	return result
}

func (h *controlHistory) stop() {
	for _, stop := range h.stops {
		stop()
	}
}

// settle goes by the log for the calls without an answer. One that it lacks never happened, and
// the others did before the reader saw them. Left open for good, they would make the search endless.
func (h *controlHistory) settle(t *testing.T, log []seenCheckpoint) (settled []porcupine.Operation, counts map[string]int) {
	t.Helper()
	served := map[string]seenCheckpoint{}
	for _, checkpoint := range log {
		for _, request := range checkpoint.Requests {
			assert.NotContains(t, served, request.Cause, "a request was carried out twice")
			served[request.Cause] = checkpoint
		}
	}
	counts = map[string]int{}
	for _, operation := range h.operations {
		call, result := operation.Input.(controlCall), operation.Output.(controlResult)
		checkpoint, logged := served[call.message]
		err, _ := operation.Metadata.(error)
		if refusal, ok := errors.AsType[*refusalError](err); ok && refusal.code < http.StatusInternalServerError {
			assert.False(t, logged, "%+v was carried out, and refused with %v", call, err)
			assert.Contains(t, []int{http.StatusConflict, http.StatusTooManyRequests}, refusal.code, "%+v: %v", call, err)
		}
		switch {
		case result.unknown && !logged:
			counts["unanswered and not done"]++
			continue
		case result.unknown:
			counts["unanswered and done"]++
			result.Base, result.Version = checkpoint.Number, checkpoint.Version
			operation.Output, operation.Return = result, int64(checkpoint.seenAt.Sub(h.began))
		case result.stale:
			counts["stale"]++
		default:
			counts[call.kind]++
			assert.Equal(t, call.kind != "get", logged, "whether the log has %+v", call)
		}
		settled = append(settled, operation)
	}
	return settled, counts
}

// varied is for await.
func (h *controlHistory) varied() error {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	seen := map[string]bool{}
	for _, operation := range h.operations {
		if result := operation.Output.(controlResult); result.stale {
			seen["stale"] = true
		} else if !result.unknown {
			seen[operation.Input.(controlCall).kind] = true
		}
	}
	return expect(len(seen) == 5, fmt.Sprint("the API has answered only ", seen))
}

func (h *controlHistory) check(t *testing.T, log []seenCheckpoint, dir string) {
	t.Helper()
	operations, counts := h.settle(t, log)
	t.Logf("calls to the API: %v", counts)
	model := controlModel(h.initial)
	if verdict, details := porcupine.CheckOperationsVerbose(model, operations, patience); verdict != porcupine.Ok {
		picture := filepath.Join(dir, "history.html")
		require.NoError(t, porcupine.VisualizePath(model, details, picture))
		t.Errorf("the history of the API is %s to Porcupine; see %s", verdict, picture)
	}
}
