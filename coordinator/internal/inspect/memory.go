package inspect

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/contracts"
)

const stateFormat = 1

// freshnessSteps says how coarsely the newest times are stored, as parts of a rule's limit.
// So they seldom change the state, and are no row's value.
const freshnessSteps = 8

type state struct {
	Format int                       `json:"format"`
	Tables map[cdc.TableName]*memory `json:"tables"`
}

// memory is what outlasts a session, of one table.
type memory struct {
	// Names follow renamed columns for as long as the rules and steps have the fingerprint For.
	Names contracts.Names `json:"names,omitempty"`
	For   string          `json:"for,omitempty"`
	// Since is when the freshness rules with the fingerprint Clocks began to watch.
	Newest contracts.Newest `json:"newest,omitempty"`
	Since  time.Time        `json:"since,omitzero"`
	Clocks string           `json:"clocks,omitempty"`
	// Breaches are the open ones, by their incidents.
	Breaches map[string]*breach `json:"breaches,omitempty"`
	// Unjudged says that an audit is due, and Withheld that the table is stale for that alone.
	Unjudged bool `json:"unjudged,omitempty"`
	Withheld bool `json:"withheld,omitempty"`
}

type breach struct {
	// Rows have broken the rule, the last of them at Last. Without any, the breach is one of the whole table.
	Rows int64     `json:"rows,omitempty"`
	Last time.Time `json:"last,omitzero"`
	// Untold says that the table has started afresh since it was decided on.
	Untold bool `json:"untold,omitempty"`
}

func decodeState(encoded []byte) (map[cdc.TableName]*memory, error) {
	s := state{Format: stateFormat}
	if len(encoded) == 0 {
		return nil, nil
	}
	if err := json.Unmarshal(encoded, &s); err != nil || s.Format > stateFormat {
		return nil, &cdc.Problem{
			Cause:  fmt.Sprintf("the stored state of the pipeline's contracts is damaged, or of a later format than %d", stateFormat),
			Remedy: "upgrade Weir, or restore the warehouse from a backup", Permanent: true, Err: err,
		}
	}
	maps.DeleteFunc(s.Tables, func(_ cdc.TableName, m *memory) bool { return m == nil })
	return s.Tables, nil
}

// State is nil if there is nothing to remember.
func (in *Inspector) State() ([]byte, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	s := state{stateFormat, map[cdc.TableName]*memory{}}
	for name, t := range in.tables {
		if m := t.memory; len(m.Names)+len(m.Breaches) > 0 || m.Clocks != "" || m.Unjudged || m.Withheld {
			m.Newest, s.Tables[name] = t.roundedNewest(), &m
		}
	}
	if len(s.Tables) == 0 {
		return nil, nil
	}
	return json.Marshal(s)
}

// roundedNewest rounds up, so that a restart raises no false alarm.
func (t *table) roundedNewest() contracts.Newest {
	var limits []time.Duration
	for _, rule := range t.Rules {
		if rule.Freshness != nil {
			limits = append(limits, rule.Freshness.Within)
		}
	}
	rounded := contracts.Newest{}
	for id, newest := range t.Newest {
		if step := slices.Min(append(limits, 24*time.Hour)) / freshnessSteps; step > 0 {
			rounded[id] = newest.Add(step - 1).Truncate(step)
		}
	}
	return rounded
}
