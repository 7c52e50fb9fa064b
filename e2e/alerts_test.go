package e2e

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestKafkaDriftsAreIncidentsAndAReplayRecoversTheirRecords(t *testing.T) {
	t.Parallel()
	k, mock := kafkaFor(t).createTopic(t, 1), newAlertMock(t)
	n := k.newNode(t, kafkaSettings{stream: "key: [id]"})
	mock.attach(t, n)
	var want, told []string
	// send takes a record's fields, and the row that it should end as. In both, # stands for its id.
	send := func(count int, fields, row string) {
		var records []string
		for range count {
			id := fmt.Sprint(len(want) + 1)
			records, want = append(records, strings.ReplaceAll(`{"id": #, `+fields+`}`, "#", id)), append(want, strings.ReplaceAll("# "+row, "#", id))
		}
		k.produce(t, 0, records...)
	}
	good := func(count int) { send(count, `"user_id": #, "zip_code": 110001, "email": "e#"`, "# 110001 e#") }
	good(120)
	p := n.start(t)
	for i, drift := range []struct{ names, fields, row string }{
		{"user_id", `"account_uuid": "u-#", "zip_code": 110001, "email": "e#"`, "u-# 110001 e#"},
		{"zip_code", `"user_id": #, "zip_code": "110001-ND", "email": "e#"`, "# 110001-ND e#"},
		{"email", `"user_id": #, "zip_code": 110001`, "# 110001 " + line([]*string{nil})},
	} {
		for round := range 2 {
			send(5, drift.fields, drift.row)
			good(5)
			p.awaitEvents(t, 120+10*i+5*(round+1))
		}
		incidents := n.incidents(t)
		require.Len(t, incidents, i+1)
		require.Contains(t, incidents[0].Cause, drift.names)
		require.Equal(t, []any{"drift", "app.events", 10 * (i + 1)}, []any{incidents[0].Kind, incidents[0].Table, incidents[0].Letters})
		told = append(told, incidents[0].ID+" opened")
		mock.awaitHeard(t, told...)
	}
	first := told[0][:8]
	require.Contains(t, n.succeed(t, "incident", "ack", first[:6]), "is acknowledged")
	require.Contains(t, n.succeed(t, "status"), "Incident "+first)
	require.Contains(t, n.fail(t, "dlq", "replay", "--all"), "30 letters could not be replayed")

	k.configure(t, n, kafkaSettings{stream: "key: [id], rename: {user_id: account_uuid}, columns: {account_uuid: string, zip_code: string}, optional: [email]"})
	mock.attach(t, n)
	n.apply(t)
	require.Contains(t, n.succeed(t, "dlq", "replay", "--all"), "30 recovered")
	p.awaitEvents(t, len(want))
	slices.Sort(want)
	require.Equal(t, want, n.appEvents(t, "id", "account_uuid", "zip_code", "email"))
	p.awaitIncidents(t, 0)
	for _, incident := range n.incidents(t, "--all") {
		told = append(told, incident.ID+" resolved")
	}
	require.Len(t, told, 6)
	mock.awaitHeard(t, append(told, first+" acknowledged")...)
	require.Equal(t, "There is no open dead letter.\n", n.succeed(t, "dlq", "list"))
	require.Zero(t, p.stop(t, syscall.SIGTERM))
	for _, secret := range []string{alertPathSecret, alertRoutingKey} {
		found := n.filesWith(t, secret)
		require.Len(t, found, 1)
		require.Contains(t, found[0], "weir.yaml")
	}
}

func TestKafkaAlertsOutliveAHungEndpointAndAKill(t *testing.T) {
	t.Parallel()
	k, mock := kafkaFor(t).createTopic(t, 1), newAlertMock(t)
	n := k.newNode(t, kafkaSettings{})
	mock.attach(t, n)
	mock.hanging.Store(true)
	k.produce(t, 0, `{"id": 1}`, `garbage`)
	for i, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		before := mock.hung.Load()
		p := n.start(t)
		p.await(t, func() error { return expect(mock.hung.Load() >= before+3, "some endpoint has not been tried") })
		k.produceIDs(t, 0, 2+i)
		p.awaitEvents(t, 2+i)
		code := p.stop(t, signal)
		require.True(t, code == 0 || signal == syscall.SIGKILL)
		require.NotContains(t, p.output(t), alertPathSecret)
	}
	n.loseDisk(t)
	mock.hanging.Store(false)
	id := n.incidents(t)[0].ID
	p := n.start(t)
	mock.awaitHeard(t, id+" opened")
	require.Contains(t, n.succeed(t, "dlq", "discard", "--all"), "1 discarded")
	mock.awaitHeard(t, id+" opened", id+" resolved")
	require.Zero(t, p.stop(t, syscall.SIGTERM))
}

func TestKafkaBreakerPausesUntilResumed(t *testing.T) {
	t.Parallel()
	k := kafkaFor(t).createTopic(t, 1)
	n := k.newNode(t, kafkaSettings{pipeline: []string{"dead_letters: {max_rate: 20%, min_count: 3, window: 1h}"}})
	k.produce(t, 0, `{"id": 1}`, `bad`, `bad`)
	n.catchUp(t)
	require.Contains(t, n.succeed(t, "incident", "silence", "--table", "app.events", "--for", "2h"), "are silenced")
	require.Contains(t, n.succeed(t, "incident", "list"), "open, silenced until")

	k.produce(t, 0, `{"id": 2}`, `bad`, `bad`, `bad`)
	p := n.start(t)
	require.Contains(t, p.awaitState(t, "paused").Problem, "3 of the 4 records")
	require.Equal(t, "pipeline_paused", p.awaitIncidents(t, 2)[0].Kind)
	k.produce(t, 0, `bad`, `{"id": 3}`)
	n.succeed(t, "pipeline", "resume")
	p.awaitIDs(t, "1 2 3")
	k.produceIDs(t, 0, 4)
	p.awaitIDs(t, "1 2 3 4")
	require.Equal(t, 6, p.awaitIncidents(t, 1)[0].Letters)
	require.Zero(t, p.stop(t, syscall.SIGTERM))
}
