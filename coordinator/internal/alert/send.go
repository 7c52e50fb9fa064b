package alert

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"syscall"
	"time"
)

const (
	sendTimeout = 15 * time.Second
	// maxAnswerBytes of an answer are read, so that its connection can be used again.
	maxAnswerBytes = 64 << 10
)

// failure says why a message was not taken, without the address or anything that the endpoint said.
type failure struct {
	cause string
	// hopeless says that the endpoint refuses this very message.
	hopeless bool
	// wait is how long it asked to be left alone.
	wait time.Duration
}

func newClient() *http.Client {
	return &http.Client{
		Timeout: sendTimeout, Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: time.Minute},
		// A redirect would hand a key to somebody else, or turn the message into a GET.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

func send(ctx context.Context, client *http.Client, to Endpoint, body object) *failure {
	content, err := json.Marshal(body)
	if err != nil {
		return &failure{cause: "the message cannot be encoded", hopeless: true}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.address(), bytes.NewReader(content))
	if err != nil {
		return &failure{cause: "its address is not a URL"}
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "weir")
	if to.Secret != "" {
		now, mac := time.Now().Unix(), hmac.New(sha256.New, []byte(to.Secret))
		fmt.Fprintf(mac, "%d.%s", now, content)
		request.Header.Set("Weir-Signature", fmt.Sprintf("t=%d,v1=%x", now, mac.Sum(nil)))
	}
	response, err := client.Do(request)
	if err != nil {
		return &failure{cause: describe(err)}
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, maxAnswerBytes) // The status says all.
	code := response.StatusCode
	if code/100 == 2 {
		return nil
	}
	seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16) // Without it the usual delay holds.
	return &failure{
		cause: fmt.Sprintf("it answers %d %s", code, http.StatusText(code)), wait: time.Duration(seconds) * time.Second,
		hopeless: code == http.StatusBadRequest || code == http.StatusRequestEntityTooLarge || code == http.StatusUnprocessableEntity,
	}
}

// describe names the kind of an error, whose own text has the address.
func describe(err error) string {
	network, isNetwork := errors.AsType[net.Error](err)
	switch {
	case errors.As(err, new(*net.DNSError)):
		return "its host cannot be looked up"
	case errors.Is(err, syscall.ECONNREFUSED):
		return "it refuses the connection"
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return "its certificate is not trusted"
	case isNetwork && network.Timeout():
		return "it does not answer within " + sendTimeout.String()
	}
	return "the connection fails"
}
