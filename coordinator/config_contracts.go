package coordinator

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/contracts"
	"github.com/weir/weir/coordinator/internal/judge"
	"github.com/weir/weir/coordinator/internal/strictyaml"
	"github.com/weir/weir/coordinator/internal/worker"
	"github.com/weir/weir/lineage"
)

const (
	defaultWarmupRows = 2500
	defaultWindowRows = 250
	defaultDeadline   = 30 * time.Second
)

// Contracts is a pipeline's `contracts`.
type Contracts struct {
	Learning `yaml:",inline"`
	Healing  `yaml:",inline"`
}

// TableContract is a table rule's `contract`. Its rules add to those of earlier rules, and its other keys override the pipeline's.
type TableContract struct {
	contracts.Config `yaml:",inline"`
	Learning         `yaml:",inline"`
}

// Learning says how learned contracts work.
type Learning struct {
	// Learn is true by default. It costs a few percent of throughput.
	Learn *bool `yaml:"learn"`
	// Enforce has a critical finding hold the table. It is false by default, and delays publishing by up to Deadline.
	Enforce *bool `yaml:"enforce"`
	// Supervised keeps a baseline from being enforced until a person has approved it. It is false by default.
	Supervised *bool `yaml:"supervised"`
	// Impossible is what becomes of a single impossible record: warn, the default, or quarantine.
	Impossible contracts.Action `yaml:"impossible"`
	// WarmupRows are learned on trust, 2,500 by default. WindowRows are the fewest that are then judged together, 250 by default.
	WarmupRows int64 `yaml:"warmup_rows"`
	WindowRows int64 `yaml:"window_rows"`
	// Deadline is how long a change waits for its verdict. The default is 30s. A longer one lets a slow table gather more evidence.
	Deadline time.Duration `yaml:"deadline"`
	// ForgetAfter is how long a baseline outlives its table's last row. The default is 90 days.
	ForgetAfter time.Duration `yaml:"forget_after"`
	// Ignore names columns that are not judged.
	Ignore []string `yaml:"ignore"`
}

func (p Pipeline) checkLearning(written strictyaml.Value) error {
	err := p.Contracts.check(written.Field("contracts"), p.Tasks)
	for i, rule := range p.Tables {
		err = cmp.Or(err, rule.Contract.check(written.Field("tables").Item(i).Field("contract"), p.Tasks))
	}
	return err
}

func (l Learning) check(written strictyaml.Value, tasks int) error {
	switch enforced := l.Enforce != nil && *l.Enforce; {
	case enforced && tasks > 1:
		return written.Field("enforce").Refuse("a table that several tasks write cannot be held", "remove tasks, or enforce")
	case enforced && l.Learn != nil && !*l.Learn:
		return written.Field("enforce").Refuse("nothing is learned that could be enforced", "remove one of the two; declared rules have their own actions")
	case l.Impossible == contracts.Quarantine && tasks > 1:
		return written.Field("impossible").Refuse("only the first of several tasks has a baseline", "remove tasks, or declare a range")
	case l.Impossible != "" && l.Impossible != contracts.Warn && l.Impossible != contracts.Quarantine:
		return written.Field("impossible").Refuse(fmt.Sprintf("%q is no action for an impossible record", l.Impossible), "write warn or quarantine")
	case written.Field("warmup_rows").Written != nil && l.WarmupRows < contracts.FewestWarmupRows:
		return written.Field("warmup_rows").Refuse("so few rows do not show what is usual", fmt.Sprint("give at least ", contracts.FewestWarmupRows))
	case written.Field("window_rows").Written != nil && l.WindowRows < contracts.FewestRows:
		return written.Field("window_rows").Refuse("so few rows cannot be judged", fmt.Sprint("give at least ", contracts.FewestRows))
	}
	return nil
}

// learningOf takes the places of the rules that apply to a table.
func (p Pipeline) learningOf(table cdc.TableName, places []int) worker.Learning {
	l := p.Contracts.Learning
	for _, place := range places {
		own := p.Tables[place].Contract.Learning
		l = Learning{
			cmp.Or(own.Learn, l.Learn), cmp.Or(own.Enforce, l.Enforce), cmp.Or(own.Supervised, l.Supervised), cmp.Or(own.Impossible, l.Impossible),
			cmp.Or(own.WarmupRows, l.WarmupRows), cmp.Or(own.WindowRows, l.WindowRows), cmp.Or(own.Deadline, l.Deadline),
			cmp.Or(own.ForgetAfter, l.ForgetAfter), slices.Concat(l.Ignore, own.Ignore),
		}
	}
	if table.Namespace == lineage.Namespace || l.Learn != nil && !*l.Learn {
		return worker.Learning{}
	}
	return worker.Learning{
		On: true, Enforce: l.Enforce != nil && *l.Enforce, Supervised: l.Supervised != nil && *l.Supervised, QuarantineImpossible: l.Impossible == contracts.Quarantine,
		WarmupRows: cmp.Or(l.WarmupRows, defaultWarmupRows), WindowRows: cmp.Or(l.WindowRows, defaultWindowRows),
		Deadline: cmp.Or(l.Deadline, defaultDeadline), ForgetAfter: cmp.Or(l.ForgetAfter, judge.DefaultForgetAfter), Ignore: l.Ignore,
	}
}
