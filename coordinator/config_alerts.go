package coordinator

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/coordinator/internal/alert"
	"github.com/weir/weir/coordinator/internal/letters"
	"github.com/weir/weir/coordinator/internal/strictyaml"
	"github.com/weir/weir/coordinator/internal/worker"
)

const (
	defaultLetterWindow   = 5 * time.Minute
	defaultMinLetterCount = 100
	maxAlertEndpoints     = 32
)

// AlertEndpoint is one that is told of every pipeline's incidents.
type AlertEndpoint = alert.Endpoint

// DeadLetterPolicy says what dead letters lead to, beyond their table.
type DeadLetterPolicy struct {
	// Topic is given a copy of each, in the cluster that the pipeline reads.
	Topic string `yaml:"topic"`
	// MaxRate, such as "5%", is the share of a window's records past which the pipeline pauses. By default it never does.
	MaxRate string `yaml:"max_rate"`
	// Window is 5m by default. A shorter one pauses sooner, also for a short burst.
	Window time.Duration `yaml:"window"`
	// MinCount is the fewest dead letters in a window that can pause it. The default is 100.
	MinCount int `yaml:"min_count"`
}

func (p DeadLetterPolicy) rate() (share float64, ok bool) {
	digits, signed := strings.CutSuffix(p.MaxRate, "%")
	percent, err := strconv.ParseFloat(digits, 64)
	return percent / 100, signed && err == nil && percent >= 0 && percent < 100
}

func (p DeadLetterPolicy) breaker() worker.Breaker {
	rate, on := p.rate()
	if !on {
		return worker.Breaker{}
	}
	return worker.Breaker{MaxRate: rate, Window: cmp.Or(p.Window, defaultLetterWindow), MinCount: int64(cmp.Or(p.MinCount, defaultMinLetterCount))}
}

func (p DeadLetterPolicy) check(written strictyaml.Value) error {
	if _, ok := p.rate(); !ok && written.Field("max_rate").Written != nil {
		return written.Field("max_rate").Refuse("max_rate is not a percentage below 100%", "write it like 5% or 0.1%")
	}
	for _, key := range []string{"window", "min_count"} {
		if written.Field(key).Written != nil && p.MaxRate == "" {
			return written.Field(key).Refuse(key+" has no effect without max_rate", "add one, such as `max_rate: 5%`")
		}
	}
	if count := written.Field("min_count"); count.Written != nil && p.MinCount < 1 {
		return count.Refuse("min_count is out of range", "use 1 or more")
	}
	return nil
}

func checkAlerts(endpoints []AlertEndpoint, written strictyaml.Value) error {
	if len(endpoints) > maxAlertEndpoints {
		return written.Refuse(fmt.Sprintf("alerts has more than %d entries", maxAlertEndpoints), "have one webhook pass the alerts on")
	}
	for i, endpoint := range endpoints {
		if err := endpoint.Validate(); err != nil {
			return refuse(written.Item(i), err)
		}
		if first := slices.IndexFunc(endpoints, func(other AlertEndpoint) bool { return other.Name() == endpoint.Name() }); first < i {
			return written.Item(i).Refuse(fmt.Sprintf("the entry on line %d has the same endpoint", written.Item(first).Line), "remove one of them")
		}
	}
	return nil
}

func (p Pipeline) checkLetterTopic(written strictyaml.Value) error {
	switch clusters := p.partsOf(kafkaKind); {
	case written.Written == nil:
	case len(clusters) == 0:
		return written.Refuse("dead letters are copied to the cluster that a pipeline reads, and this one reads none", "remove topic; they are in their table all the same")
	case len(clusters) > 1:
		return written.Refuse("dead letters are copied to the cluster that a pipeline reads, and this one has several Kafka sources", "remove topic; they are in their table all the same")
	default:
		if err := clusters[0].Source.Stream.Kafka.CheckOutlet(p.DeadLetters.Topic); err != nil {
			return refuse(written, err)
		}
	}
	return nil
}

func (p Pipeline) letterTarget() letters.Target {
	topic := p.DeadLetters.Topic
	return letters.Target{Topic: topic, Open: func() (letters.Outlet, error) { return p.partsOf(kafkaKind)[0].Source.Stream.Kafka.NewOutlet(topic) }}
}
