package e2e

import (
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
)

func TestKafkaRegistryFormatsWaitOutAnOutage(t *testing.T) {
	t.Parallel()
	for format, c := range map[string]struct {
		schema  sr.Schema
		payload string
	}{
		"avro": {sr.Schema{Schema: `{"type":"record","name":"Event","fields":[{"name":"id","type":"long"},
			{"name":"tags","type":{"type":"array","items":"string"}},{"name":"at","type":["null",{"type":"long","logicalType":"timestamp-millis"}]}]}`}, "\x0e\x02\x02a\x00\x00"},
		"protobuf": {sr.Schema{Type: sr.TypeProtobuf, Schema: `syntax = "proto3"; import "google/protobuf/timestamp.proto";
			message Event { int64 id = 1; repeated string tags = 2; google.protobuf.Timestamp at = 3; }`}, "\x00\x08\x07\x12\x01a"},
		"json-schema": {sr.Schema{Type: sr.TypeJSON, Schema: `{"properties":{"id":{"type":"integer"},
			"tags":{"type":"array","items":{"type":"string"}},"at":{"type":"string","format":"date-time"}}}`}, `{"id":7,"tags":["a"]}`},
	} {
		t.Run(format, func(t *testing.T) {
			k := kafkaFor(t).createTopic(t, 1)
			registry := srfake.New()
			defer registry.Close()
			registry.SeedSchema("events-value", 1, 2, c.schema)
			var requests atomic.Int64
			registry.Intercept(func(w http.ResponseWriter, request *http.Request) bool {
				down := strings.HasSuffix(request.URL.Path, "/2") && requests.Add(1) == 1
				if down {
					w.WriteHeader(http.StatusServiceUnavailable)
				}
				return down
			})
			require.NoError(t, k.client.ProduceSync(t.Context(),
				&kgo.Record{Value: []byte("\x00\x00\x00\x00\x09" + c.payload)}, &kgo.Record{Value: []byte("\x00\x00\x00\x00\x02" + c.payload)}).FirstErr())
			n := k.newNode(t, kafkaSettings{source: []string{"format: " + format, "registry: {url: " + registry.URL() + "}"}})
			p := n.start(t)
			p.awaitIDs(t, "7")
			require.Greater(t, requests.Load(), int64(1))

			events := n.read(t, database{name: "app"}, "events")
			require.Equal(t, []string{"id long", "tags list<string>", "at timestamptz"}, typesOf(events))
			require.Equal(t, []string{"7 ['a'] NULL"}, events.lines("id", "tags", "at"))
			var letters lakeTable
			p.await(t, func() (err error) {
				if letters, err = readTable(n.warehouse, "weir", "dead_letters_"+k.name); err == nil && len(letters.Rows) == 0 {
					return errors.New("there is no dead letter")
				}
				return err
			})
			require.Equal(t, []string{"the registry has no schema 9"}, letters.lines("reason"))
		})
	}
}
