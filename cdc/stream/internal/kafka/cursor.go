package kafka

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
)

const cursorFormat = 1

// noEpoch says that the record before an offset was not read, so a truncation below it cannot be told by its epoch.
const noEpoch = -1

// maxListed bounds the partitions that a text for people names one by one.
const maxListed = 8

// cursor is where each partition goes on. It keeps the topics that are no longer followed, for a rollback.
type cursor struct {
	Format int `json:"format"`
	// Followed tells a topic that is new to the cluster, and so began at 0, from one that is new to the pipeline.
	Followed selection         `json:"followed"`
	Topics   map[string]*topic `json:"topics"`
	// Task is the one whose cursor it is, in a split pipeline.
	Task int `json:"task,omitempty"`
}

type topic struct {
	// ID is empty where the brokers are too old to have one.
	ID         string  `json:"id,omitempty"`
	Partitions []place `json:"partitions"`
	// Holders has the task of each partition that is not task 0's. The place of another task's means nothing.
	Holders map[int]int `json:"holders,omitempty"`
}

// place is the next offset to read, and the leader epoch of the record before it.
type place struct {
	Offset int64 `json:"o"`
	Epoch  int32 `json:"e"`
}

func newCursor() *cursor { return &cursor{Format: cursorFormat, Topics: map[string]*topic{}} }

func parseCursor(data []byte) (*cursor, error) {
	c := &cursor{}
	err := json.Unmarshal(data, c)
	if err != nil || c.Format != cursorFormat || c.Topics == nil || slices.Contains(slices.Collect(maps.Values(c.Topics)), nil) {
		return nil, &cdc.Problem{Cause: "the pipeline's offsets are stored in a format that this release of Weir does not read", Remedy: "upgrade Weir", Permanent: true, Err: err}
	}
	return c, nil
}

func (c *cursor) encode() []byte {
	data, _ := json.Marshal(c) // Strings and numbers always encode.
	return data
}

// followed returns the names of the topics that are read, sorted.
func (c *cursor) followed() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.Topics)), func(name string) bool { return !c.Followed.has(name) })
}

// String gives the offset of each partition that is read or, of many, their sum.
func (c *cursor) String() string {
	var parts []string
	var partitions, sum int64
	for _, name := range c.followed() {
		for i, at := range c.Topics[name].Partitions {
			if !c.reads(name, i) {
				continue
			}
			if partitions, sum = partitions+1, sum+at.Offset; partitions <= maxListed {
				parts = append(parts, fmt.Sprintf("%s/%d:%d", name, i, at.Offset))
			}
		}
	}
	if partitions > maxListed {
		return fmt.Sprintf("%d in all, over %d partitions", sum, partitions)
	}
	return strings.Join(parts, ",")
}

func offsetRange(first, end int64) string {
	if end == first+1 {
		return fmt.Sprintf("offset %d", first)
	}
	return fmt.Sprintf("offsets %d to %d", first, end-1)
}

func listSome(items []string, most int) string {
	if len(items) > most {
		return fmt.Sprintf("%s, and %d more", strings.Join(items[:most], ", "), len(items)-most)
	}
	return strings.Join(items, ", ")
}
