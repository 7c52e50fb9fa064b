package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const pushToken = "0123456789abcdef-secret"

// push returns the status 0 if there was no answer.
func (n *node) push(t *testing.T, path, body string, headers ...string) (status int, answer string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+n.address+"/v1/pipelines/"+path, strings.NewReader(body))
	if err != nil {
		return 0, err.Error()
	}
	request.Close = true
	request.Header.Set("Authorization", "Bearer "+pushToken)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err.Error()
	}
	return response.StatusCode, string(text)
}

func (p *process) awaitPush(t *testing.T, wanted int, body string, headers ...string) (answer string) {
	t.Helper()
	p.await(t, func() error {
		var status int
		if status, answer = p.node.push(t, "ways/streams/events", body, headers...); status != wanted {
			return fmt.Errorf("the answer is %d %s", status, answer)
		}
		return nil
	})
	return answer
}

func TestPushedRecordsAreIngestedOnceThroughKills(t *testing.T) {
	const each = 5
	n := newWayIn(t, `push: {token: `+pushToken+`}`)
	var tickets, answered atomic.Int64
	var enough atomic.Bool
	var answers sync.Map
	var senders sync.WaitGroup
	request := func(number int) (string, string) {
		// Some requests add a column.
		return strings.Replace(jsonLines(number*each, (number+1)*each), "}", fmt.Sprintf(`,"c%d":1}`, min(number/7, 20)), 1), fmt.Sprint("Idempotency-Key: ", number)
	}
	// Two senders get each request, and so race with one key.
	for range 6 {
		senders.Go(func() {
			for !enough.Load() {
				number := int(tickets.Add(1)-1) / 2
				body, key := request(number)
				status, answer := 0, ""
				for ; status != http.StatusOK && t.Context().Err() == nil; time.Sleep(5 * time.Millisecond) {
					status, answer = n.push(t, "ways/streams/events", body, key)
					assert.Contains(t, []int{0, http.StatusOK, http.StatusServiceUnavailable}, status, answer)
				}
				first, _ := answers.LoadOrStore(number, answer)
				assert.Equal(t, first, answer)
				answered.Add(1)
			}
		})
	}
	t.Cleanup(senders.Wait)
	t.Cleanup(func() { enough.Store(true) })
	kills := 4
	if *long {
		kills = 20
	}
	n.killRepeatedly(t, kills, 200*time.Millisecond, func(p *process) {
		before := answered.Load()
		p.await(t, func() error {
			if answered.Load() == before {
				return fmt.Errorf("%d requests are answered", before)
			}
			return nil
		})
	})
	enough.Store(true)
	p := n.start(t)
	senders.Wait()

	requests, byCheckpoint := int(tickets.Load()+1)/2, map[int]int{}
	for number := range requests {
		body, key := request(number)
		answer := p.awaitPush(t, http.StatusOK, body, key)
		first, _ := answers.Load(number)
		require.Equal(t, first, answer)
		var receipt struct{ Checkpoint, Records int }
		require.NoError(t, json.Unmarshal([]byte(answer), &receipt))
		byCheckpoint[receipt.Checkpoint] += receipt.Records
	}
	require.Zero(t, p.stop(t, syscall.SIGTERM))
	table := n.wayTable(t, "events")
	requireEachOnce(t, table, requests*each)
	stamped := map[int]int{}
	for _, number := range table.lines("_weir_checkpoint") {
		var checkpoint int
		require.NoError(t, json.Unmarshal([]byte(number), &checkpoint))
		stamped[checkpoint]++
	}
	require.Equal(t, byCheckpoint, stamped, "each answer names the checkpoint of its rows")
	require.Len(t, n.filesWith(t, pushToken), 1, "only weir.yaml has it")
	t.Logf("%d requests in %d checkpoints", requests, len(stamped))
}

func TestPushesAreRefusedWithTheCause(t *testing.T) {
	n := newWayIn(t, `push: {token: `+pushToken+`, max_mib: 1}`)
	p := n.start(t)
	require.Contains(t, p.awaitPush(t, http.StatusOK, inGzip(t, jsonLines(0, 1)+"garbage"), "Content-Encoding: gzip", "Idempotency-Key: 1"), `"records":2`)
	p.awaitPush(t, http.StatusUnprocessableEntity, jsonLines(0, 1), "Idempotency-Key: 1")
	p.awaitPush(t, http.StatusUnauthorized, jsonLines(0, 1), "Authorization: Bearer wrong")
	p.awaitPush(t, http.StatusForbidden, jsonLines(0, 1), "Origin: https://example.com")
	p.awaitPush(t, http.StatusRequestEntityTooLarge, inGzip(t, strings.Repeat(" ", 2<<20)))
	status, answer := n.push(t, "other/streams/events", "{}")
	require.Equal(t, http.StatusNotFound, status, answer)

	n.succeed(t, "pipeline", "pause")
	p.awaitPush(t, http.StatusServiceUnavailable, "")
	n.succeed(t, "pipeline", "resume")
	p.awaitPush(t, http.StatusOK, jsonLines(1, 2))

	n.rewriteConfig(t, "max_mib: 1", "max_mib: 3")
	n.succeed(t, "pipeline", "apply", "--trial", "0")
	p.awaitPush(t, http.StatusOK, jsonLines(2, 3)+strings.Repeat(" ", 2<<20))
	p.awaitPush(t, http.StatusUnauthorized, "", "Authorization: Bearer wrong")
	require.Zero(t, p.stop(t, syscall.SIGTERM))
	requireEachOnce(t, n.wayTable(t, "events"), 3)
	require.Contains(t, n.wayLetters(t), "events/0@1")
}
