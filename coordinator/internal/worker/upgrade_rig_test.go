package worker

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
	"github.com/weir/weir/cdc/transform"
	"github.com/weir/weir/coordinator/internal/mailbox"
	"github.com/weir/weir/lineage"
)

var (
	lowOrders  = cdc.TableName{Namespace: "shop", Name: "low"}
	highOrders = cdc.TableName{Namespace: "shop", Name: "high"}
)

// recipe is a version's steps on the second column of a table, and the same in Go.
type recipe struct {
	steps func(column string) []steps.Step
	// makes returns the values that a value becomes, in which of the orders' tables.
	makes func(value string) (cdc.TableName, []string)
}

func numeric(value string, copies int) (values []string) {
	for _, err := strconv.Atoi(value); err == nil && len(values) < copies; {
		values = append(values, value)
	}
	return values
}

// recipes are the versions. Values are digits, or "x".
func recipes() map[string]recipe {
	return map[string]recipe{
		"plain": {
			func(string) []steps.Step { return nil },
			func(v string) (cdc.TableName, []string) { return orders, []string{v} },
		},
		"loud": {
			func(c string) []steps.Step { return []steps.Step{{Compute: map[string]string{c: c + " + '!'"}}} },
			func(v string) (cdc.TableName, []string) { return orders, []string{v + "!"} },
		},
		"small": {
			func(c string) []steps.Step { return []steps.Step{{Filter: c + " < '6'"}} },
			func(v string) (cdc.TableName, []string) {
				if v >= "6" {
					return orders, nil
				}
				return orders, []string{v}
			},
		},
		"number": {
			func(c string) []steps.Step { return []steps.Step{{Cast: map[string]string{c: "int"}}} },
			func(v string) (cdc.TableName, []string) { return orders, numeric(v, 1) },
		},
		"twice": {
			func(c string) []steps.Step {
				return []steps.Step{
					{Compute: map[string]string{c: strings.ReplaceAll("@ < '3' ? '[]' : '[' + @ + ',' + @ + ']'", "@", c)}},
					{ParseJSON: map[string]string{c: "list<int>"}}, {Explode: c},
				}
			},
			func(v string) (cdc.TableName, []string) {
				if v < "3" {
					return orders, nil
				}
				return orders, numeric(v, 2)
			},
		},
		"split": {
			func(c string) []steps.Step {
				if c != "value" {
					return nil
				}
				return []steps.Step{{Route: []steps.Route{{When: "value < '5'", Into: "shop.low"}, {Into: "shop.high"}}}}
			},
			func(v string) (cdc.TableName, []string) {
				if v < "5" {
					return lowOrders, []string{v}
				}
				return highOrders, []string{v}
			},
		},
		"broken": {steps: func(string) []steps.Step { return []steps.Step{{Drop: []string{"absent"}}} }},
	}
}

// upgrades is a rig whose pipeline has versions, each named for its recipe.
type upgrades struct {
	*rig
	source *teller
}

func newUpgrades(t *testing.T, s story) upgrades { return upgrades{newRig(t), newTeller(s)} }

func (u upgrades) logic(version string) Logic {
	program := transform.Program{Steps: func(table cdc.TableName) []steps.Step {
		return recipes()[version].steps(map[cdc.TableName]string{orders: "value", clicks: "user"}[table])
	}}
	return Logic{CommitInterval: patience, TakeoverAfter: 10 * patience, Source: transform.Wrap(u.source, program), Steps: program}
}

// node returns a worker whose file has a version.
func (u upgrades) node(version string, config Config) *Worker {
	logic := u.logic(version)
	config.Source, config.Steps, config.File = logic.Source, logic.Steps, "weir.yaml"
	config.Build = func(spec json.RawMessage, _ bool) (Logic, error) {
		other := u.logic(string(spec))
		other.Maintenance = config.Maintenance
		return other, nil
	}
	w := u.worker(config)
	w.Version, w.Spec = version, json.RawMessage(version)
	return w
}

func (u upgrades) runFile(version string) {
	u.Helper()
	require.NoError(u, u.node(version, Config{UntilCaughtUp: true}).Run(u.Context()))
}

func (u upgrades) place(kind cdc.RequestKind, order mailbox.Order) lineage.Request {
	request, err := mailbox.Open(u.lake, "shop").Place(kind, "", order)
	require.NoError(u, err)
	return request
}

func applying(version string) mailbox.Order {
	return mailbox.Order{Version: version, Spec: version, File: "elsewhere.yaml"}
}

func (u upgrades) head() (*lineage.Checkpoint, lineage.Register) {
	log, err := lineage.Open(u.Context(), u.lake, "shop")
	require.NoError(u, err)
	register, err := log.Register()
	require.NoError(u, err)
	return log.Head(), register
}

func (u upgrades) version() string {
	head, _ := u.head()
	return head.Version
}

func (u upgrades) rereads() (count int) {
	for _, request := range u.source.requested() {
		if request.Kind == cdc.Reread {
			count++
		}
	}
	return count
}
