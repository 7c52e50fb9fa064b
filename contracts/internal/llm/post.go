package llm

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/cdc"
)

// MaxAnswerBytes is where an answer is cut.
const MaxAnswerBytes = 64 << 10

const (
	chatPath = "/chat/completions"
	// maxResponseBytes leaves room for a model's reasoning beside its answer.
	maxResponseBytes = 1 << 20
	// shortestSecret spares the words that stand in for a key on local servers, such as "none".
	shortestSecret = 12
	checkURL       = "check that llm.url is what precedes " + chatPath + ", and that the server runs"
)

// failure is a request that got no answer. Its body is never shown.
type failure struct {
	problem    *cdc.Problem
	status     int
	body       []byte
	retryAfter time.Duration
}

func (c *Client) post(ctx context.Context, question Question, spoken dialect) (Answer, *failure) {
	ctx, cancel := context.WithTimeout(ctx, c.config.Timeout)
	defer cancel()
	encoded, _ := json.Marshal(spoken.request(c.config, question)) // Ask has encoded the question before.
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.config.URL+chatPath, bytes.NewReader(encoded))
	if err != nil {
		return Answer{}, c.unreached(ctx, err)
	}
	request.Header.Set("Content-Type", "application/json")
	if c.config.Key != "" {
		request.Header.Set("Authorization", "Bearer "+c.config.Key)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return Answer{}, c.unreached(ctx, err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxResponseBytes+1))
	switch {
	case response.StatusCode != http.StatusOK:
		return Answer{}, &failure{refusal(response.StatusCode), response.StatusCode, body, retryAfter(response.Header)}
	case err != nil:
		return Answer{}, c.unreached(ctx, err)
	case len(body) > maxResponseBytes:
		return Answer{}, &failure{problem: unavailable("the model's server sent more than 1 MiB", checkURL)}
	}
	answer, ok := readCompletion(body, c.config.Key)
	if !ok {
		return Answer{}, &failure{problem: unavailable("the model's server sent something other than a chat completion", checkURL)}
	}
	return answer, nil
}

func readCompletion(body []byte, key string) (Answer, bool) {
	var completion struct {
		Choices []struct {
			Message      *Message `json:"message"`
			FinishReason string   `json:"finish_reason"`
		} `json:"choices"`
	}
	if json.Unmarshal(body, &completion) != nil || len(completion.Choices) == 0 || completion.Choices[0].Message == nil {
		return Answer{}, false
	}
	answer := Answer{Text: completion.Choices[0].Message.Content, Cut: completion.Choices[0].FinishReason == "length"}
	if len(key) >= shortestSecret {
		answer.Text = strings.ReplaceAll(answer.Text, key, "[key]")
	}
	if len(answer.Text) > MaxAnswerBytes {
		answer.Text, answer.Cut = strings.Clone(strings.ToValidUTF8(answer.Text[:MaxAnswerBytes], "")), true
	}
	return answer, true
}

// unreached drops err, since that of a malformed response quotes it.
func (c *Client) unreached(ctx context.Context, err error) *failure {
	if ctx.Err() != nil {
		return &failure{problem: unavailable(fmt.Sprintf("the model gave no answer within %s", c.config.Timeout), "raise llm.timeout, or choose a faster model")}
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return &failure{problem: unavailable("the certificate of the model's server is not trusted", "check llm.url, or name its authority's file in $SSL_CERT_FILE")}
	}
	return &failure{problem: unavailable("the connection to "+c.config.URL+" failed", checkURL)}
}

func refusal(status int) *cdc.Problem {
	problem := unavailable(fmt.Sprintf("the model's server answered with status %d", status), "see the server's log")
	switch {
	case status == http.StatusTooManyRequests:
		problem.Remedy = "lower llm.requests_per_minute, or raise the account's quota"
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		problem.Remedy, problem.Permanent = "check llm.key", true
	case status == http.StatusNotFound:
		problem.Remedy, problem.Permanent = "check llm.url and llm.model", true
	case status/100 == 3:
		problem.Remedy, problem.Permanent = "write the final address in llm.url, since no redirect is followed", true
	}
	return problem
}

func retryAfter(header http.Header) time.Duration {
	text := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(text); err == nil {
		return time.Until(at)
	}
	return 0
}
