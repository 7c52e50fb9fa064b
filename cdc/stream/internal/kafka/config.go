// Package kafka reads topics as records. It joins no group: the offsets are in the cursor, and
// so in the pipeline's log. It sees committed transactions only.
//
// It never moves an offset by itself. Where a partition no longer continues from the cursor, it
// stops with a problem that pauses the pipeline, until a [Plan] has moved the cursor.
package kafka

import (
	"fmt"
	"net"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/cdc"
)

// Config says which topics to read, and how to reach them.
type Config struct {
	// Brokers are host:port of some of the cluster's.
	Brokers []string `yaml:"brokers"`
	// Topics are names, or patterns in which * and ? are wildcards. A pattern takes
	// a name that starts with _ only if it does so itself.
	Topics []string `yaml:"topics"`
	// ExcludeTopics are patterns of those among them to leave out.
	ExcludeTopics []string `yaml:"exclude_topics"`
	// Start is where a new pipeline begins: earliest, which is the default, latest, or a time.
	Start string `yaml:"start"`
	// Group is the consumer group that the offsets are copied to, for tools that show lag. The default is weir.<pipeline>.
	Group string `yaml:"group"`
	// TLS and SASL are nil where they are not used.
	TLS  *TLS  `yaml:"tls"`
	SASL *SASL `yaml:"sasl"`
}

// TLS names PEM files, which are read at each connection to the cluster. All may be empty.
type TLS struct {
	// CA takes the place of the system's authorities.
	CA string `yaml:"ca"`
	// Cert and Key are the client's.
	Cert string `yaml:"cert"`
	Key  string `yaml:"key"`
	// ServerName is the name in the brokers' certificates. The default is each broker's host.
	ServerName string `yaml:"server_name"`
}

// SASL is a login.
type SASL struct {
	// Mechanism is plain, scram-sha-256 or scram-sha-512.
	Mechanism string `yaml:"mechanism"`
	User      string `yaml:"user"`
	Password  string `yaml:"password"`
	// PasswordFile holds the password instead, and is read at each login.
	PasswordFile string `yaml:"password_file"`
}

var topicPattern = regexp.MustCompile(`^[A-Za-z0-9._*?-]{1,249}$`)

func invalid(cause, remedy string) error {
	return &cdc.Problem{Cause: cause, Remedy: remedy, Permanent: true}
}

// Validate reads no file and makes no connection.
func (c Config) Validate() error {
	switch {
	case len(c.Brokers) == 0:
		return invalid("kafka names no brokers", "add a list such as `brokers: [kafka1:9092]`")
	case len(c.Topics) == 0:
		return invalid("kafka names no topics", "add a list such as `topics: [orders, \"events.*\"]`")
	case c.TLS != nil && (c.TLS.Cert == "") != (c.TLS.Key == ""):
		return invalid("tls has only one of cert and key", "give both, or neither")
	}
	for i, broker := range c.seeds() {
		host, port, err := net.SplitHostPort(broker)
		if _, badPort := strconv.ParseUint(port, 10, 16); err != nil || badPort != nil || host == "" || strings.ContainsAny(host, "/@ ") {
			return invalid(fmt.Sprintf("broker %d is not host:port", i+1), "write it like kafka1:9092, with no scheme; `tls` and `sasl` say how to connect")
		}
	}
	for _, pattern := range slices.Concat(c.Topics, c.ExcludeTopics) {
		if !topicPattern.MatchString(pattern) {
			return invalid(fmt.Sprintf("%q cannot name a topic", pattern), "use letters, digits, . _ and -, with * and ? as wildcards; it is not a regular expression")
		}
	}
	if _, err := c.start(); err != nil {
		return err
	}
	return c.SASL.validate()
}

func (s *SASL) validate() error {
	switch {
	case s == nil:
	case !slices.Contains([]string{"plain", "scram-sha-256", "scram-sha-512"}, strings.ToLower(s.Mechanism)):
		return invalid("sasl names no known mechanism", "set mechanism to plain, scram-sha-256 or scram-sha-512")
	case s.User == "":
		return invalid("sasl has no user", "add one")
	case (s.Password == "") == (s.PasswordFile == ""):
		return invalid("sasl needs one of password and password_file", "write `password: ${KAFKA_PASSWORD}`")
	}
	return nil
}

// seeds also takes the list with commas that other clients want, which may come from one variable.
func (c Config) seeds() (seeds []string) {
	for seed := range strings.SplitSeq(strings.Join(c.Brokers, ","), ",") {
		seeds = append(seeds, strings.TrimSpace(seed))
	}
	return seeds
}

func (c Config) start() (point, error) {
	if c.Start == "" {
		return point{edge: earliest}, nil
	}
	start, ok := parsePoint(c.Start)
	if !ok || start.isOffset() {
		return start, invalid(fmt.Sprintf("start is %q", c.Start), "write earliest, latest, or a time such as 2026-01-31T08:00:00Z")
	}
	return start, nil
}

func (c Config) selection() selection { return selection{c.Topics, c.ExcludeTopics} }

// selection is the topics that are followed.
type selection struct {
	Include []string `json:"include"`
	Exclude []string `json:"exclude,omitempty"`
}

func isPattern(text string) bool { return strings.ContainsAny(text, "*?") }

// matches relies on a valid pattern having no special character but its wildcards.
func matches(pattern, topic string) bool {
	matched, _ := path.Match(pattern, topic)
	return matched
}

func (s selection) has(topic string) bool {
	return slices.ContainsFunc(s.Include, func(pattern string) bool {
		return matches(pattern, topic) && strings.HasPrefix(pattern, "_") == strings.HasPrefix(topic, "_")
	}) && !slices.ContainsFunc(s.Exclude, func(pattern string) bool { return matches(pattern, topic) })
}

// named returns the topics that are followed by name.
func (s selection) named() []string {
	return slices.DeleteFunc(slices.Clone(s.Include), func(topic string) bool { return isPattern(topic) || !s.has(topic) })
}
