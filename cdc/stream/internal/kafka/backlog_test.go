package kafka

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/cdc"
)

func TestAPartitionIsBehindUnlessItIsKnownToBeAtItsEnd(t *testing.T) {
	r := newRig(t)
	r.produce(1, "a", "b")
	session := r.open(nil)
	defer session.Close()
	behind := func(first, second bool) []cdc.Backlog {
		return []cdc.Backlog{{Stream: "t", Behind: first}, {Stream: "t", Partition: 1, Behind: second}}
	}
	require.Equal(t, behind(false, true), session.Mark().Backlogs)
	_, err := r.read(session, func(values []string) bool { return len(values) == 2 })
	require.NoError(t, err)
	require.Equal(t, behind(false, false), session.Mark().Backlogs)

	r.fake.ControlKey(kmsg.ListOffsets.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		r.fake.KeepControl()
		response := request.ResponseKind().(*kmsg.ListOffsetsResponse)
		for _, asked := range request.(*kmsg.ListOffsetsRequest).Topics {
			topic := kmsg.ListOffsetsResponseTopic{Topic: asked.Topic}
			for _, p := range asked.Partitions {
				topic.Partitions = append(topic.Partitions, kmsg.ListOffsetsResponseTopicPartition{Partition: p.Partition, ErrorCode: kerr.UnknownServerError.Code})
			}
			response.Topics = append(response.Topics, topic)
		}
		return response, nil, true
	})
	for !session.Mark().Backlogs[0].Behind {
		r.produce(1, "c")
		_, err := session.Next(r.ctx, nil)
		require.NoError(t, err)
	}
}
