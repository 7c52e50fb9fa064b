package kafka

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestASessionGoesOnFromItsCursor(t *testing.T) {
	r := newRig(t)
	r.produce(0, "a", "b")
	r.produce(1, "c")
	values, first := r.catchUp(nil)
	require.ElementsMatch(t, []string{"a", "b", "c"}, values)
	require.Equal(t, "t/0:2,t/1:1", first.Position)
	require.Equal(t, "2 1", r.groupOffsets())

	values, idle := r.catchUp(first.Cursor)
	require.Empty(t, values)
	require.Equal(t, first.Cursor, idle.Cursor)

	r.produce(1, "d")
	values, _ = r.catchUp(first.Cursor)
	require.Equal(t, []string{"d"}, values)
}

func TestOnlyWhatIsCommittedReachesTheGroup(t *testing.T) {
	r := newRig(t)
	r.produce(0, "a")
	_, first := r.catchUp(nil)
	r.produce(0, "b")
	session := r.open(first.Cursor)
	for !session.Mark().CaughtUp {
		_, err := session.Next(r.ctx, nil)
		require.NoError(t, err)
	}
	require.NoError(t, session.Close())
	require.Equal(t, "1 0", r.groupOffsets())
}

func TestAGroupThatNeverAnswersHoldsNothingUp(t *testing.T) {
	r := newRig(t)
	asked := make(chan struct{}, 1)
	r.fake.ControlKey(kmsg.OffsetCommit.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		r.fake.KeepControl()
		select {
		case asked <- struct{}{}:
		default:
		}
		return nil, nil, true
	})
	session := r.open(nil)
	defer session.Close()
	session.Committed(session.Mark())
	<-asked
	r.produce(0, "a")
	values, err := r.read(session, func(values []string) bool { return len(values) == 1 })
	require.NoError(t, err)
	require.Equal(t, []string{"a"}, values)
}

func TestTransactionsShowOnlyOnceCommitted(t *testing.T) {
	r := newRig(t)
	begin := func(id string, values ...string) *kgo.Client {
		client := r.producer(kgo.TransactionalID(id), kgo.TransactionTimeout(time.Minute))
		require.NoError(t, client.BeginTransaction())
		r.send(client, "t", 0, values...)
		return client
	}
	require.NoError(t, begin("kept", "a").EndTransaction(r.ctx, kgo.TryCommit))
	require.NoError(t, begin("last", "x", "y").EndTransaction(r.ctx, kgo.TryAbort))
	values, mark := r.catchUp(nil)
	require.Equal(t, []string{"a"}, values)
	require.Equal(t, "t/0:5,t/1:0", mark.Position, "past the marker of the aborted one")
	require.Equal(t, "5 0", r.groupOffsets())

	// The open one holds readers back between the aborted one's record and its marker.
	aborted := begin("aborted", "z")
	open := begin("open", "b")
	require.NoError(t, aborted.EndTransaction(r.ctx, kgo.TryAbort))
	values, mark = r.catchUp(mark.Cursor)
	require.Empty(t, values)
	require.Equal(t, "t/0:6,t/1:0", mark.Position)

	require.NoError(t, open.EndTransaction(r.ctx, kgo.TryCommit))
	values, _ = r.catchUp(mark.Cursor)
	require.Equal(t, []string{"b"}, values)
}

func TestAStartIsResolvedOnce(t *testing.T) {
	r := newRig(t)
	for i, value := range []string{"old", "new"} {
		at := time.Date(2020+i, 6, 1, 0, 0, 0, 0, time.UTC)
		require.NoError(t, r.client.ProduceSync(r.ctx, &kgo.Record{Topic: "t", Value: []byte(value), Timestamp: at}).FirstErr())
	}
	for start, want := range map[string][]string{"earliest": {"old", "new"}, "2021-01-01": {"new"}, "2021-06-01T02:00:00+02:00": {"new"}, "2999-01-01": nil} {
		r.config.Start = start
		values, _ := r.catchUp(nil)
		require.Equal(t, want, values, start)
	}

	r.config.Start = "latest"
	session := r.open(nil)
	_, err := session.Next(r.ctx, nil)
	require.NoError(t, err)
	mark := session.Mark()
	require.True(t, mark.Hurry && mark.CaughtUp)
	require.NoError(t, session.Close())
	r.produce(1, "meanwhile")
	values, _ := r.catchUp(mark.Cursor)
	require.Equal(t, []string{"meanwhile"}, values)
}

func TestNewTopicsAndPartitionsAreReadFromTheirStart(t *testing.T) {
	r := newRig(t)
	r.config.Topics, r.config.ExcludeTopics, r.config.Start = []string{"t", "*.?"}, []string{"*.x"}, "latest"
	session := r.open(nil)
	defer session.Close()
	for _, topic := range []string{"e.x", "e.12", "_e.1", "e.1"} {
		r.create(topic, 1)
		r.send(r.client, topic, 0, topic)
	}
	_, err := r.admin.CreatePartitions(r.ctx, 1, "t")
	require.NoError(t, err)
	r.produce(2, "added")
	values, err := r.read(session, func(values []string) bool { return len(values) >= 2 })
	require.NoError(t, err)
	require.ElementsMatch(t, []string{"e.1", "added"}, values)
	require.Equal(t, "e.1/0:1,t/0:0,t/1:0,t/2:1", session.Mark().Position)
}

func TestATopicThatIsLeftOutKeepsItsPlace(t *testing.T) {
	r := newRig(t)
	r.create("other", 1)
	r.send(r.client, "other", 0, "expired", "kept")
	r.expire("other", 0, 1)
	r.produce(0, "a")
	_, mark := r.catchUp(nil)
	r.produce(0, "b")

	r.config.Topics = []string{"other"}
	values, mark := r.catchUp(mark.Cursor)
	require.Equal(t, []string{"kept"}, values, "what expired before it was followed is no gap")
	r.config.Topics = []string{"t"}
	values, _ = r.catchUp(mark.Cursor)
	require.Equal(t, []string{"b"}, values)
}

func TestNextReturnsWhenWoken(t *testing.T) {
	r := newRig(t)
	session := r.open(nil)
	defer session.Close()
	for range 3 {
		wake := make(chan struct{}, 1)
		wake <- struct{}{}
		records, err := session.Next(r.ctx, wake)
		require.NoError(t, err)
		require.Empty(t, records)
	}
}

func TestAMissingTopicIsNamed(t *testing.T) {
	r := newRig(t)
	r.config.Topics = []string{"t", "typo"}
	_, err := r.tryOpen(nil)
	require.ErrorContains(t, err, "there is no topic typo")
}

func TestADeniedTopicSaysWhatToGrant(t *testing.T) {
	err := Config{}.Explain(kerr.TopicAuthorizationFailed)
	require.ErrorContains(t, err, "grant the user Read and Describe")
}

func TestAFetchIsSizedByWhatItTakesInMemory(t *testing.T) {
	size := int64(minFetchBytes)
	for range 20 {
		size = nextFetchSize(size, 1000, 8000)
	}
	require.EqualValues(t, fetchBudget/8, size)
	require.EqualValues(t, fetchBudget/64, nextFetchSize(size, 1000, 64_000))
	require.EqualValues(t, minFetchBytes, nextFetchSize(size, 1, 1<<30))
	require.Equal(t, size, nextFetchSize(size, 0, 0))
}

func TestABatchTooLargeToDecompressCanBeSkipped(t *testing.T) {
	r := newRig(t)
	client := r.producer(kgo.ProducerBatchMaxBytes(90<<20), kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	r.send(client, "t", 0, strings.Repeat("0", maxBatchBytes+1), "after")
	session := r.open(nil)
	defer session.Close()
	_, err := r.read(session, never)
	r.requireGap(err, "t/0 has a batch at offset 0 that is over 64 MiB when decompressed")
	require.ErrorContains(t, err, "--topic t --partition 0 --to 1")
	values, _ := r.catchUp(r.seek(session.Mark().Cursor, Seek{To: "1", Topic: "t", Partitions: []int32{0}}).Cursor)
	require.Equal(t, []string{"after"}, values)
}
