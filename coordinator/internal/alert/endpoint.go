// Package alert tells Slack, PagerDuty and webhooks of a pipeline's incidents.
//
// There is no queue. Each endpoint has a file in the warehouse that says what it has been told, and a
// goroutine that sends the difference between that and the incidents of the last checkpoint. So nothing
// is sent before it is committed, a crash repeats at most one message, and ingestion never waits.
package alert

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"net/url"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lineage"
)

const pagerDutyURL = "https://events.pagerduty.com/v2/enqueue"

// Endpoint has one of Slack, PagerDuty and Webhook. All but Severity are secrets.
type Endpoint struct {
	// Slack is the URL of an incoming webhook.
	Slack string `yaml:"slack"`
	// PagerDuty is an integration key of the Events API v2, and URL replaces that API's, as an account in the EU needs.
	PagerDuty string `yaml:"pagerduty"`
	URL       string `yaml:"url"`
	// Webhook is a URL, and Secret has its messages signed.
	Webhook string `yaml:"webhook"`
	Secret  string `yaml:"secret"`
	// Severity is the least that it is told of. The default is warning.
	Severity string `yaml:"severity"`
}

func (e Endpoint) kind() string {
	switch {
	case e.Slack != "":
		return "slack"
	case e.PagerDuty != "":
		return "pagerduty"
	}
	return "webhook"
}

func (e Endpoint) address() string { return cmp.Or(e.Slack, e.Webhook, e.URL, pagerDutyURL) }

// Name tells an endpoint from others, and gives too little away to find it by.
func (e Endpoint) Name() string {
	digest := sha256.Sum256([]byte(e.address() + " " + e.PagerDuty))
	return e.kind() + "-" + hex.EncodeToString(digest[:4])
}

func (e Endpoint) wants(incident lineage.Incident) bool {
	return e.Severity != string(lineage.Critical) || incident.Severity == lineage.Critical
}

// Validate makes no connection, and its error quotes nothing.
func (e Endpoint) Validate() error {
	kinds := 0
	for _, given := range []string{e.Slack, e.PagerDuty, e.Webhook} {
		if given != "" {
			kinds++
		}
	}
	problem := &cdc.Problem{Permanent: true}
	switch address, err := url.Parse(e.address()); {
	case kinds != 1:
		problem.Cause, problem.Remedy = "an entry under alerts needs exactly one of slack, pagerduty and webhook", "give each an entry of its own, and check that its variable is not empty"
	case e.URL != "" && e.PagerDuty == "":
		problem.Cause, problem.Remedy = "url goes only with pagerduty", "write the URL as the value of "+e.kind()
	case e.Secret != "" && e.Webhook == "":
		problem.Cause, problem.Remedy = "secret goes only with webhook", "remove it"
	case strings.ContainsAny(e.PagerDuty, "/: \r\n"):
		problem.Cause, problem.Remedy = "pagerduty is not a key", "give the integration key of an Events API v2 integration"
	case err != nil || address.Scheme != "https" && address.Scheme != "http" || address.Hostname() == "":
		problem.Cause, problem.Remedy = "the address for "+e.kind()+" is not a URL", "write all of it, starting with https://"
	case e.Severity != "" && e.Severity != string(lineage.Warning) && e.Severity != string(lineage.Critical):
		problem.Cause, problem.Remedy = "there is no such severity", "choose warning or critical"
	default:
		return nil
	}
	return problem
}
