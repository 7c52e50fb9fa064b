package alert

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/lineage"
)

const (
	webhookFormat = 1
	// These limits are in characters.
	slackHeader, slackSection, pagerDutySummary = 150, 3000, 1024
)

type object = map[string]any

// id is the same for a message that is sent again.
func (m message) id(pipeline string) string {
	return fmt.Sprintf("%s-%s-%s", pipeline, m.incident.ID, m.event)
}

func (m message) subject(pipeline string) string {
	what := strings.ReplaceAll(string(m.incident.Kind), "_", " ")
	if m.incident.Table != (cdc.TableName{}) {
		return fmt.Sprintf("%s in %s (pipeline %s)", what, m.incident.Table, pipeline)
	}
	return fmt.Sprintf("%s (pipeline %s)", what, pipeline)
}

func (m message) body(to Endpoint, pipeline string) object {
	switch {
	case to.Slack != "":
		return m.forSlack(pipeline)
	case to.PagerDuty != "":
		return m.forPagerDuty(to.PagerDuty, pipeline)
	}
	return object{"format": webhookFormat, "id": m.id(pipeline), "event": m.event, "pipeline": pipeline, "incident": m.incident}
}

// oneLine keeps a field's name from starting a line of its own or turning the text around. It
// replaces characters by a table, and cuts the result to a length between replacements.
func oneLine(text string, length int, replacements map[rune]string) string {
	var line strings.Builder
	for _, r := range text {
		piece, replaced := replacements[r]
		if unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control) {
			piece = " "
		} else if !replaced {
			piece = string(r)
		}
		if length -= len([]rune(piece)); length < 1 {
			return line.String() + "…"
		}
		line.WriteString(piece)
	}
	return line.String()
}

// slackText escapes what makes a link or a mention, and parts an @ from its name for the servers that imitate Slack.
func slackText(text string, length int) string {
	return oneLine(text, length, map[rune]string{'&': "&amp;", '<': "&lt;", '>': "&gt;", '@': "@\u200b"})
}

func (m message) forSlack(pipeline string) object {
	plain := func(block, text string, length int) object {
		return object{"type": block, "text": object{"type": "plain_text", "text": slackText(text, length), "emoji": false}}
	}
	incident := m.incident
	state, details := string(incident.Severity), []string{incident.Cause, incident.Remedy}
	switch m.event {
	case acknowledged:
		state, details = string(m.event), []string{incident.AcknowledgedBy + " is seeing to it"}
	case resolved:
		state, details = string(m.event), []string{incident.Resolution}
	case opened, escalated:
	}
	title := strings.ToUpper(state) + ": " + m.subject(pipeline)
	blocks := []object{plain("header", title, slackHeader)}
	for _, detail := range details {
		if detail != "" {
			blocks = append(blocks, plain("section", detail, slackSection))
		}
	}
	// This alone is markup, and it holds nothing but Weir's own words.
	footer := object{"type": "mrkdwn", "verbatim": true, "text": fmt.Sprintf("Incident `%s` · <%s|Runbook>", incident.ID, incident.Runbook)}
	return object{
		"text": slackText(title, slackSection), "mrkdwn": false, "unfurl_links": false, "unfurl_media": false,
		"blocks": append(blocks, object{"type": "context", "elements": []object{footer}}),
	}
}

func (m message) forPagerDuty(key, pipeline string) object {
	incident := m.incident
	body := object{"routing_key": key, "dedup_key": fmt.Sprintf("weir-%s-%s", pipeline, incident.ID)}
	switch m.event {
	case acknowledged:
		body["event_action"] = "acknowledge"
	case resolved:
		body["event_action"] = "resolve"
	case opened, escalated:
		payload := object{
			"summary": oneLine(m.subject(pipeline)+": "+incident.Cause, pagerDutySummary, nil), "source": "weir/" + pipeline,
			"severity": incident.Severity, "timestamp": incident.OpenedAt.Format(time.RFC3339), "group": pipeline, "class": incident.Kind,
			"custom_details": struct {
				Incident string `json:"incident"`
				lineage.Reason
			}{incident.ID, incident.Reason},
		}
		if incident.Table != (cdc.TableName{}) {
			payload["component"] = incident.Table
		}
		body["event_action"], body["payload"], body["client"] = "trigger", payload, "Weir"
		body["links"] = []object{{"href": incident.Runbook, "text": "Runbook"}}
	}
	return body
}
