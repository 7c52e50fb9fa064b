package coordinator

import (
	"context"
	"sync"
	"time"

	"github.com/weir/weir/lineage"
)

const pushTokenPatience = 5 * time.Second

// pushTokens lets a node check a push before it passes that on to the owner. Callers are not
// known yet when it is asked, so it reads the lake once for each version, and one read at a time.
type pushTokens struct {
	node *node

	mu    sync.Mutex
	known map[string]versionedToken
}

type versionedToken struct{ version, token string }

// of returns "" for a pipeline that has no token, or none that this node can tell.
func (p *pushTokens) of(name string) string {
	n := p.node
	for _, t := range n.ownTasks() {
		if running := t.running.Load(); t.name == name && running != nil {
			return running.pushToken()
		}
	}
	own, _ := n.config.own(name)
	declared, known := n.view().Pipelines[name]
	if !known || !n.joining.Load() || declared.Version == versionOf(own.spec) {
		return own.pushToken()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if last, read := p.known[name]; read && last.version == declared.Version {
		return last.token
	}
	ctx, cancel := context.WithTimeout(context.Background(), pushTokenPatience)
	defer cancel()
	log, err := lineage.Open(ctx, n.lake, name)
	if err != nil || log.Head().Number == 0 {
		return ""
	}
	running, err := n.config.versionAtHead(n.lake, log, name)
	if err != nil && !isLasting(err) {
		return ""
	}
	p.known[name] = versionedToken{declared.Version, running.pushToken()}
	return running.pushToken()
}

func (p Pipeline) pushToken() string {
	for _, part := range p.parts() {
		if push := part.Source.Stream.Push; push != nil && push.Token != nil {
			return *push.Token
		}
	}
	return ""
}
