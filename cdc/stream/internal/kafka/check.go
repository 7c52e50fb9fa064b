package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir/weir/cdc"
)

// Topics returns the names of those that a configuration would read now, sorted.
func Topics(ctx context.Context, config Config) ([]string, error) {
	client, err := config.Connect()
	if err != nil {
		return nil, err
	}
	defer client.Close()
	found, err := cluster{client, config.selection()}.list(ctx)
	return found.names(), config.Explain(err)
}

// Check tests the login, the topics and the group. It changes nothing.
func Check(ctx context.Context, config Config) []cdc.Finding {
	finding := func(check string, verdict cdc.Verdict, err error) cdc.Finding {
		if problem, ok := errors.AsType[*cdc.Problem](config.Explain(err)); ok {
			return cdc.Finding{Check: check, Verdict: verdict, Detail: problem.Cause, Remedy: problem.Remedy}
		}
		return cdc.Finding{Check: check, Verdict: verdict, Detail: err.Error()}
	}
	client, err := config.Connect()
	if err != nil {
		return []cdc.Finding{finding("connection", cdc.Failed, err)}
	}
	defer client.Close()
	c := cluster{client, config.selection()}
	found, err := c.measure(ctx)
	if err != nil {
		return []cdc.Finding{finding("connection", cdc.Failed, err)}
	}
	findings := []cdc.Finding{config.describeConnection()}
	for _, pattern := range config.Topics {
		switch {
		case slices.ContainsFunc(found.names(), func(name string) bool { return matches(pattern, name) }):
		case isPattern(pattern):
			findings = append(findings, cdc.Finding{Check: "topics", Verdict: cdc.Warned, Detail: "no topic matches " + pattern + " yet", Remedy: "if one should, check the pattern, and that the user may describe it"})
		case c.followed.has(pattern):
			findings = append(findings, finding("topics", cdc.Failed, missingTopic(pattern)))
		}
	}
	var partitions int
	var offsets int64
	for _, name := range found.names() {
		for _, partition := range found[name].partitions {
			partitions, offsets = partitions+1, offsets+partition.stable-partition.start
		}
		// To list offsets takes only the right to describe.
		if t := found[name]; len(t.partitions) > 0 {
			if _, err := c.skipVoid(ctx, name, t, 0, t.partitions[0].stable); errors.Is(err, kerr.TopicAuthorizationFailed) {
				findings = append(findings, finding("topics", cdc.Failed, fmt.Errorf("topic %s: %w", name, err)))
			}
		}
	}
	if len(found) > 0 {
		findings = append(findings, cdc.Finding{Check: "topics", Verdict: cdc.Passed, Detail: fmt.Sprintf("%s: %s, up to %s records",
			listSome(found.names(), maxListed), english.Plural(partitions, "partition", ""), humanize.Comma(offsets))})
	}
	if err := checkGroup(ctx, kadm.NewClient(client), config.Group); err != nil {
		return append(findings, finding("group", cdc.Warned, err))
	}
	return append(findings, cdc.Finding{Check: "group", Verdict: cdc.Passed, Detail: "offsets are copied to " + config.Group})
}

func (c Config) describeConnection() cdc.Finding {
	finding := cdc.Finding{Check: "connection", Verdict: cdc.Passed, Detail: "the brokers answer"}
	if c.SASL != nil {
		finding.Detail += " to " + c.SASL.User
	}
	if c.TLS != nil {
		finding.Detail += ", over TLS"
	} else if c.SASL != nil && strings.EqualFold(c.SASL.Mechanism, "plain") {
		finding.Verdict, finding.Detail, finding.Remedy = cdc.Warned, finding.Detail+", whose password is sent in the clear", "add `tls: {}` and use the port of a TLS listener"
	}
	return finding
}

func checkGroup(ctx context.Context, admin *kadm.Client, name string) error {
	groups, err := admin.DescribeGroups(ctx, name)
	switch group := groups[name]; {
	case errors.Is(err, kerr.CoordinatorNotAvailable), errors.Is(group.Err, kerr.GroupIDNotFound):
		return nil // The first commit makes it.
	case err != nil:
		return err
	case len(group.Members) > 0:
		return invalid("the group "+name+" has members, so Weir's offsets cannot be copied to it", "name another as kafka.group")
	default:
		return group.Err
	}
}
