package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	policiesSource = "      policies: {mysql: \"${MYSQL_URL}\", tables: [\"fleet.*\"]}\n"
	eventsSource   = "      events: {kafka: {brokers: [\"${KAFKA}\"], topics: [\"${TOPIC}\"]}, streams: [{match: \"*\", into: app.events, key: [id], columns: {v: %s}}]}\n"
)

func (f *fleet) withSources(lines ...string) string {
	return f.own("lake: {warehouse: ./lake}\npipelines:\n  - name: fleet\n    commit_interval: 200ms\n    sources:\n" + strings.Join(lines, ""))
}

func TestEachCommandFindsItsSource(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 1)
	policies := f.own("fleet.policies")
	n := f.newNode(t, f.withSources(policiesSource, fmt.Sprintf(eventsSource, "long"), `    tables: [{match: app.events, exclude_columns: [secret]}, {match: fleet.policies, sort_by: [id]}]`))
	f.topic.produce(t, 0, `{"id": 1, "v": 1, "secret": "hunter2"}`)
	require.Regexp(t, `(?s)events: .*policies: `, n.succeed(t, "check"))

	p := n.start(t)
	f.run(t, "UPDATE policies SET max_speed = 55 WHERE id = 1")
	p.awaitIDs(t, "1")
	n.succeed(t, "table", "wait", policies, "--gtid", f.server.value(t, "SELECT @@gtid_executed"), "--timeout", patience.String())
	requireEqual(t, f.database, n)
	require.Contains(t, n.succeed(t, "status", "--json"), fmt.Sprintf("events: %s/0:1; policies: ", f.topic.name))
	p.await(t, func() error { return f.topic.lagOf(t, "weir.fleet") })

	f.run(t, "SET sql_log_bin = 0; DELETE FROM policies WHERE id = 5")
	require.NotZero(t, n.try(t, "table", "verify").code)
	n.succeed(t, "table", "resync", policies)
	p.awaitEqual(t, f.database)
	require.Contains(t, n.succeed(t, "table", "verify"), policies)
	for _, command := range []string{"resync", "verify", "adopt"} {
		require.Contains(t, n.fail(t, "table", command, "app.events"), "comes from source events, a stream (kafka)")
	}

	f.topic.produce(t, 0, `{"id": 2, "v": 2}`)
	p.awaitIDs(t, "1 2")
	require.Zero(t, p.stop(t, syscall.SIGTERM))
	f.topic.produce(t, 0, `{"id": 3, "v": 3}`)
	require.Contains(t, n.fail(t, "pipeline", "seek", "--source", "policies", "--to", "latest"), "choose one of events")
	n.succeed(t, "pipeline", "seek", "--to", "latest")
	f.topic.produce(t, 0, `{"id": 4, "v": 4}`)
	f.run(t, "DELETE FROM policies WHERE id = 4")
	n.loseDisk(t)
	n.catchUp(t)
	require.Equal(t, []string{"1", "2", "4"}, n.appEvents(t, "id"))
	requireEqual(t, f.database, n)
	require.Empty(t, n.filesWith(t, "hunter2"))
}

func TestDeadLettersGoBackToTheirOwnSources(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 1)
	other := createTopicAt(t, f.topic.address, 1)
	f.run(t, "CREATE TABLE codes (id INT PRIMARY KEY, v VARCHAR(9)); INSERT INTO codes VALUES (1, '1'), (2, '2.5')")
	casting := func(to string) string {
		others := strings.NewReplacer("events", "others", "${TOPIC}", other.name).Replace(fmt.Sprintf(eventsSource, "string"))
		return f.withSources(policiesSource, fmt.Sprintf(eventsSource, to), others,
			fmt.Sprintf("    tables: [{match: fleet.codes, steps: [{cast: {v: %[1]s}}]}, {match: app.others, steps: [{filter: '%[1]s(v) > 0'}]}]", to))
	}
	n := f.newNode(t, casting("long"))
	f.topic.produce(t, 0, `{"id": 1, "v": 1}`, `{"id": 2, "v": 2.5}`, `{"id":`)
	other.produce(t, 0, `{"id": 1, "v": "1"}`, `{"id": 2, "v": "2.5"}`, `[`)
	n.catchUp(t)
	require.Len(t, n.letters(t), 5)

	n.writeConfig(t, casting("double"))
	n.succeed(t, "pipeline", "apply", "--trial", "0")
	p := n.start(t)
	p.awaitState(t, "running")
	n.try(t, "dlq", "replay", "--all") // Two of them are not JSON.
	p.awaitIDs(t, "1 2")
	others, err := readTable(n.warehouse, "app", "others")
	require.NoError(t, err)
	require.Equal(t, []string{"1 1", "2 2.5"}, others.lines("id", "v"))
	require.Equal(t, []string{"1 1.0", "2 2.5"}, n.read(t, f.database, "codes").lines("id", "v"))
	require.Len(t, n.letters(t), 2)
}

func TestAPipelineGainsAndLosesSources(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 1)
	events := fmt.Sprintf(eventsSource, "long")
	n := f.newNode(t, f.withSources(events))
	step := func(id int, lines ...string) {
		t.Helper()
		f.topic.produceIDs(t, 0, id)
		f.run(t, fmt.Sprintf("DELETE FROM policies WHERE id = %d", id))
		n.writeConfig(t, f.withSources(lines...))
		n.catchUp(t)
	}
	step(1, events)
	step(2, events, policiesSource)
	requireEqual(t, f.database, n)
	f.topic.deleteBefore(t, 0, 2) // So these rows could not be made again.

	step(3, policiesSource)
	require.Equal(t, []string{"1", "2"}, n.appEvents(t, "id"))
	step(4, events, strings.Replace(policiesSource, "policies", "renamed", 1))
	require.Equal(t, []string{"1", "2", "3", "4"}, n.appEvents(t, "id"))
	requireEqual(t, f.database, n)

	n.writeConfig(t, f.withSources(strings.Replace(policiesSource, "policies", "events", 1)))
	require.Contains(t, n.fail(t, "pipeline", "apply"), "source events is kafka, and cannot become mysql")
}

func TestTwoSourcesMayNotFillOneTable(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 1)
	f.topic.produceIDs(t, 0, 1)
	n := f.newNode(t, f.withSources(policiesSource, strings.Replace(fmt.Sprintf(eventsSource, "long"), "app.events", "fleet.policies", 1)))
	refusal := f.own("sources events and policies both fill fleet.policies")
	require.Contains(t, n.try(t, "check").stdout, refusal)
	require.Contains(t, n.fail(t, "run", "--until-caught-up"), refusal)
}
