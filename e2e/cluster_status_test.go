package e2e

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// clusterStatus is the answer to GET /v1/cluster.
type clusterStatus struct {
	ID, Name, Leader string
	Nodes            []clusterNode
	Tasks            []clusterTask
}

type clusterNode struct{ ID, Name, Address, Role, State string }

type clusterTask struct {
	Pipeline, Node, Standby, Version string
	Task, Assignment                 int
	StandbyWarm                      bool `json:"standby_warm"`
	Paused                           bool
}

func (s clusterStatus) node(name string) clusterNode {
	for _, n := range s.Nodes {
		if n.Name == name {
			return n
		}
	}
	return clusterNode{}
}

func (s clusterStatus) task(pipeline string, number int) clusterTask {
	for _, task := range s.Tasks {
		if task.Pipeline == pipeline && task.Task == number {
			return task
		}
	}
	return clusterTask{}
}

func (s clusterStatus) tasksOn(m *member) []clusterTask {
	return where(s.Tasks, func(task clusterTask) bool { return task.Node == m.name })
}

// refusalError is an answer other than a success.
type refusalError struct {
	code int
	body string
}

func (r *refusalError) Error() string { return fmt.Sprintf("%d %s", r.code, r.body) }

// call sends a request to the node's API, and decodes the answer. Either may be nil.
func (m *member) call(ctx context.Context, method, path string, body, answer any) error {
	var content []byte
	if body != nil {
		var err error
		if content, err = json.Marshal(body); err != nil {
			return err
		}
	}
	scheme := "http://"
	if m.keys["certs"] != nil {
		scheme = "https://"
	}
	request, err := http.NewRequestWithContext(ctx, method, scheme+m.address+path, bytes.NewReader(content))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	// On a connection that was used before, Go may send a request twice.
	response, err := (&http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}).RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch content, err = io.ReadAll(response.Body); {
	case err != nil:
		return err
	case response.StatusCode >= http.StatusMultipleChoices:
		return &refusalError{response.StatusCode, string(content)}
	case answer == nil:
		return nil
	}
	return json.Unmarshal(content, answer)
}

// view is what this node believes of the cluster.
func (m *member) view(ctx context.Context) (status clusterStatus, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if err = m.call(ctx, http.MethodGet, "/v1/cluster", nil, &status); err != nil {
		err = fmt.Errorf("node %s: %w", m.name, err)
	}
	return status, err
}

// status is the view of a node that takes itself for the leader.
func (c *cluster) status(ctx context.Context) (clusterStatus, error) {
	failures := []error{errors.New("no node leads")}
	for _, m := range where(c.members, (*member).awake) {
		status, err := m.view(ctx)
		if err == nil && status.Leader == m.name {
			return status, nil
		}
		failures = append(failures, err)
	}
	return clusterStatus{}, errors.Join(failures...)
}

func (c *cluster) awaitStatus(t *testing.T, wanted func(clusterStatus) bool) (status clusterStatus) {
	t.Helper()
	await(t, func() (err error) {
		if status, err = c.status(t.Context()); err == nil && !wanted(status) {
			return fmt.Errorf("the cluster is %+v", status)
		}
		return err
	})
	return status
}

// awaitWhole returns once every node that runs is up, in its role, and knows that.
func (c *cluster) awaitWhole(t *testing.T) (status clusterStatus) {
	t.Helper()
	members := where(c.members, (*member).running)
	await(t, func() (err error) {
		for _, m := range members {
			require.True(t, m.running(), "node %s stopped by itself", m.name)
		}
		status, err = c.whole(t.Context(), members)
		return err
	})
	return status
}

func (c *cluster) whole(ctx context.Context, members []*member) (clusterStatus, error) {
	status, err := c.status(ctx)
	if err != nil {
		return status, err
	}
	for _, m := range members {
		own, err := m.view(ctx)
		if err != nil {
			return status, err
		}
		if n := status.node(m.name); n.State != "up" || n.Role != m.keys["role"] || own.ID != status.ID || own.Leader != status.Leader || own.node(m.name) != n {
			return status, fmt.Errorf("the leader sees %+v, and node %s sees %+v", status, m.name, own)
		}
	}
	return status, nil
}

// owner returns the node that a task is assigned to, once that is one that runs.
func (c *cluster) owner(t *testing.T, pipeline string, task int) *member {
	t.Helper()
	return c.member(c.awaitStatus(t, func(s clusterStatus) bool {
		m := c.member(s.task(pipeline, task).Node)
		return m != nil && m.running()
	}).task(pipeline, task).Node)
}

// pipeline is an entry of clusterSettings.pipelines that copies the database.
func (d database) pipeline(name, commitInterval string) string {
	return fmt.Sprintf("  - name: %s\n    commit_interval: %s\n    source: {mysql: \"mysql://root@%s\", tables: [\"%s.*\"]}\n", name, commitInterval, d.server.Addr, d.name)
}
