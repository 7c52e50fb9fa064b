package kafka

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestRetentionIsAGapUntilASeek(t *testing.T) {
	r := newRig(t)
	r.produce(0, "a")
	r.produce(1, "other")
	_, mark := r.catchUp(nil)
	r.produce(0, "lost", "lost", "b")
	r.expire("t", 0, 3)
	_, err := r.tryOpen(mark.Cursor)
	r.requireGap(err, "t/0 lost offsets 1 to 2 to retention or deletion, unread")

	moved := r.seek(mark.Cursor, Seek{To: "earliest", Gaps: true})
	require.Equal(t, "t/0 skips offsets 1 to 2", moved.Effect)
	values, _ := r.catchUp(moved.Cursor)
	require.Equal(t, []string{"b"}, values)

	require.Equal(t, "t/0 skips offsets 1 to 2, t/1 reads offset 0 again", r.seek(mark.Cursor, Seek{To: "earliest"}).Effect)
	require.Equal(t, "t/0 skips offsets 1 to 3", r.seek(mark.Cursor, Seek{To: "latest"}).Effect)
}

func TestRetentionOfANewPartitionOrTopicIsAGap(t *testing.T) {
	r := newRig(t)
	r.config.Topics = []string{"t*"}
	_, mark := r.catchUp(nil)
	_, err := r.admin.CreatePartitions(r.ctx, 1, "t")
	require.NoError(t, err)
	r.create("t2", 1)
	r.produce(2, "lost")
	r.send(r.client, "t2", 0, "lost", "kept")
	r.expire("t", 2, 1)
	r.expire("t2", 0, 1)
	_, err = r.tryOpen(mark.Cursor)
	r.requireGap(err, "t/2 lost offset 0 to retention or deletion, unread, t2/0 lost offset 0 to retention or deletion, unread")
	values, _ := r.catchUp(r.seek(mark.Cursor, Seek{To: "earliest", Gaps: true}).Cursor)
	require.Equal(t, []string{"kept"}, values)
}

// The client would move on to the log's start here without a word.
func TestRetentionIsAGapInATopicThatARunningSessionFinds(t *testing.T) {
	r := newRig(t)
	r.config.Topics = []string{"t*"}
	session := r.open(nil)
	defer session.Close()
	r.create("t2", 1)
	r.send(r.client, "t2", 0, "lost", "kept")
	r.expire("t2", 0, 1)
	values, err := r.read(session, never)
	require.Empty(t, values)
	r.requireGap(err, "t2/0 lost offset 0 to retention or deletion, unread")
}

func TestWhatWasReadIsLoggedBeforeAGapEndsTheSession(t *testing.T) {
	r := newRig(t)
	r.produce(0, "a")
	session := r.open(nil)
	defer session.Close()
	for !session.Mark().CaughtUp {
		_, err := session.Next(r.ctx, nil)
		require.NoError(t, err)
	}
	_, err := r.admin.DeleteTopic(r.ctx, "t")
	require.NoError(t, err)
	for !session.Mark().Hurry {
		_, err := session.Next(r.ctx, nil)
		require.NoError(t, err)
	}
	session.Committed(session.Mark())
	_, err = session.Next(r.ctx, nil)
	r.requireGap(err, "topic t was deleted or hidden from this user, with whatever it held from t/0:1, t/1:0 on")

	r.config.Topics = []string{"t*"}
	moved := r.seek(session.Mark().Cursor, Seek{To: "earliest", Gaps: true})
	require.Equal(t, "the deleted topic is given up from t/0:1, t/1:0 on", moved.Effect)
	_, mark := r.catchUp(moved.Cursor)
	require.Empty(t, mark.Position)
}

func TestARecreatedTopicIsAGapThoughItsOffsetsFit(t *testing.T) {
	r := newRig(t)
	r.produce(0, "a")
	_, mark := r.catchUp(nil)
	_, err := r.admin.DeleteTopic(r.ctx, "t")
	require.NoError(t, err)
	r.create("t", 2)
	r.send(r.producer(), "t", 0, "b", "c")
	_, err = r.tryOpen(mark.Cursor)
	r.requireGap(err, "topic t was deleted and created again, and whatever the old one held from t/0:1, t/1:0 on is lost")

	_, err = Plan(r.ctx, r.config, mark.Cursor, Seek{To: "earliest", Topic: "t", Partitions: []int32{0}})
	require.ErrorContains(t, err, "leave --partition out")
	late, err := Plan(r.ctx, r.config, mark.Cursor, Seek{To: "earliest"})
	require.NoError(t, err)
	values, mark := r.catchUp(r.seek(mark.Cursor, Seek{To: "earliest"}).Cursor)
	require.Equal(t, []string{"b", "c"}, values)

	moved, err := Move(mark.Cursor, late)
	require.NoError(t, err)
	require.Equal(t, "t/0 reads offsets 0 to 1 again", moved.Effect, "a plan that is carried out late says what it does then")
}

func TestALogThatIsShorterThanTheCursorIsAGap(t *testing.T) {
	r := newRig(t)
	r.produce(0, "a")
	_, mark := r.catchUp(nil)
	ahead, err := parseCursor(mark.Cursor)
	require.NoError(t, err)
	ahead.Topics["t"].Partitions[0] = place{4, noEpoch}
	_, err = r.tryOpen(ahead.encode())
	r.requireGap(err, "t/0 was truncated to offset 1, so it no longer has offsets 1 to 3 as read, and may have other records there")
}

func TestALogThatWasTruncatedAndGrewAgainIsAGap(t *testing.T) {
	r := newRig(t)
	r.produce(0, "a", "b", "c")
	_, mark := r.catchUp(nil)
	r.produce(0, "d")
	r.fake.ControlKey(kmsg.OffsetForLeaderEpoch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		r.fake.KeepControl()
		response := kmsg.NewPtrOffsetForLeaderEpochResponse()
		response.Version = request.GetVersion()
		response.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{{Topic: "t", Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{{EndOffset: 2}}}}
		return response, nil, true
	})
	const cause = "t/0 was truncated to offset 2, so it no longer has offset 2 as read, and may have other records there"
	_, err := r.tryOpen(mark.Cursor)
	r.requireGap(err, cause)
	require.ErrorContains(t, err, "seek --topic t --partition 0 --to 2`")
	r.requireGap(new(session).diagnose(r.ctx, &kgo.ErrDataLoss{Topic: "t", ConsumedTo: 3, ResetTo: 2}), cause)

	values, _ := r.catchUp(r.seek(mark.Cursor, Seek{To: "2", Gaps: true}).Cursor)
	require.Equal(t, []string{"c", "d"}, values)
}

func TestASeekIsRefusedWithItsReason(t *testing.T) {
	r := newRig(t)
	r.produce(0, "a")
	_, mark := r.catchUp(nil)
	for want, seek := range map[string]Seek{
		`cannot seek to "soon"`:                  {To: "soon"},
		`cannot seek to "-1"`:                    {To: "-1"},
		"offset 1 is not in t/1; choose from 0":  {To: "1"},
		"does not read a topic u; choose from t": {To: "latest", Topic: "u"},
		"topic t has no partition 2":             {To: "latest", Topic: "t", Partitions: []int32{2}},
		"add --topic":                            {To: "latest", Partitions: []int32{0}},
		"leave --gaps out":                       {To: "latest", Gaps: true},
	} {
		_, err := Plan(r.ctx, r.config, mark.Cursor, seek)
		require.ErrorContains(t, err, want)
	}
}

func FuzzCursor(f *testing.F) {
	f.Add([]byte(`{"format":1,"followed":{"include":["t"]},"topics":{"t":{"id":"x","partitions":[{"o":1,"e":0}]}}}`),
		[]byte(`{"format":1,"moves":[{"topic":"t","count":2,"offsets":{"1":5},"fresh":true}]}`))
	f.Fuzz(func(t *testing.T, cursor, plan []byte) {
		if moved, err := Move(cursor, plan); err == nil {
			again, err := parseCursor(moved.Cursor)
			require.NoError(t, err)
			require.Equal(t, moved.Position, again.String())
		}
	})
}
