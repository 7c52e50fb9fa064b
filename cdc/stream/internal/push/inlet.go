package push

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"time"
)

const (
	maxKeyBytes = 255
	// answerPatience is how long a caller may take to receive an answer.
	answerPatience = 30 * time.Second
)

var streamName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}$`)

// Inlet leads a pipeline's requests to the session that is open, whichever version's that is.
type Inlet struct {
	// NextCheckpoint returns the number that the source's next cut will have. It is set before a session opens.
	NextCheckpoint func() uint64

	session atomic.Pointer[session]
}

type answer struct {
	Checkpoint  uint64 `json:"checkpoint"`
	Records     uint32 `json:"records"`
	FirstOffset int64  `json:"first_offset"`
}

type refusal struct {
	status int
	Cause  string `json:"cause"`
	Remedy string `json:"remedy"`
}

// Serve answers a request that pushes to a stream.
func (in *Inlet) Serve(w http.ResponseWriter, r *http.Request, stream string) {
	var reply any
	taken, refused := in.take(w, r, stream)
	// The server's own deadline may have passed during the commit. A writer that has none needs none.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(answerPatience))
	w.Header().Set("Content-Type", "application/json")
	if refused == nil {
		reply = answer{taken.Checkpoint, taken.Records, taken.FirstOffset}
	} else {
		switch reply = refused; refused.status {
		case http.StatusTooManyRequests, http.StatusServiceUnavailable:
			w.Header().Set("Retry-After", "1")
		case http.StatusUnauthorized:
			w.Header().Set("WWW-Authenticate", "Bearer")
		}
		w.WriteHeader(refused.status)
	}
	_ = json.NewEncoder(w).Encode(reply) // It fails only if the caller has left.
}

func (in *Inlet) take(w http.ResponseWriter, r *http.Request, stream string) (*request, *refusal) {
	s, keys := in.session.Load(), r.Header.Values("Idempotency-Key")
	switch {
	case s == nil:
		return nil, &refusal{http.StatusServiceUnavailable, "the pipeline is not running", "try again, and see `weir status` if this lasts"}
	case !s.authorized(r):
		return nil, &refusal{http.StatusUnauthorized, "the token is missing or wrong", "send the pipeline's push.token as `Authorization: Bearer TOKEN`"}
	case !streamName.MatchString(stream):
		return nil, &refusal{http.StatusBadRequest, "this is no name for a stream", "use up to 128 letters, digits, _, . and -"}
	case len(keys) > 1 || len(keys) == 1 && (keys[0] == "" || len(keys[0]) > maxKeyBytes):
		return nil, &refusal{http.StatusBadRequest, "the Idempotency-Key is empty, repeated or longer than 255 bytes", "send one, such as a UUID"}
	}
	select {
	case s.places <- struct{}{}:
		defer func() { <-s.places }()
	default:
		return nil, &refusal{http.StatusTooManyRequests, "too many requests are waiting for a commit", "try again with fewer and larger ones, or raise push.max_requests"}
	}
	body, records, refused := readBody(w, r, s.config.MaxMiB)
	if refused != nil {
		return nil, refused
	}
	own := &request{receipt: receipt{Records: records}, stream: stream, body: body, committed: make(chan struct{})}
	if len(keys) == 1 {
		own.Key, own.Body = digestOf([]byte(stream+"/"+keys[0])), digestOf(body)
	}
	taken := s.admit(own)
	if taken.Body != own.Body {
		return nil, &refusal{http.StatusUnprocessableEntity, "this Idempotency-Key came with another body before", "give each body a key of its own"}
	}
	// A caller that leaves keeps its place, since its body stays in memory.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Time{})
	select {
	case <-taken.committed:
	case <-s.closed:
	}
	if !taken.isCommitted() {
		return nil, &refusal{http.StatusServiceUnavailable, "the pipeline stopped, and the records may or may not be committed", "send them again with the same Idempotency-Key"}
	}
	if taken != own {
		w.Header().Set("Idempotent-Replayed", "true")
	}
	return taken, nil
}

func digestOf(content []byte) digest {
	sum := sha256.Sum256(content)
	return digest(sum[:len(digest{})])
}

// authorized compares digests, so that its time does not tell the token's length either.
func (s *session) authorized(r *http.Request) bool {
	if s.config.Token == nil {
		return true
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	sent, wanted := sha256.Sum256([]byte(strings.TrimSpace(token))), sha256.Sum256([]byte(*s.config.Token))
	return subtle.ConstantTimeCompare(sent[:], wanted[:]) == 1 && strings.EqualFold(scheme, "Bearer")
}
