package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	apiReadToken  = "read-0123456789abcdef0123456789abcdef"
	apiAdminToken = "admin-0123456789abcdef0123456789abcdef"
)

func (n *node) write(t *testing.T, name, content string) {
	t.Helper()
	require.NoError(t, os.WriteFile(filepath.Join(n.dir, name), []byte(content), 0o600))
}

func (n *node) awaitOutput(t *testing.T, wanted string, args ...string) {
	t.Helper()
	await(t, func() error {
		if got := n.try(t, args...); !strings.Contains(got.stdout, wanted) {
			return fmt.Errorf("weir %s says:\n%s%s", args, got.stdout, got.stderr)
		}
		return nil
	})
}

func versionAfter(t *testing.T, switched string) string {
	t.Helper()
	var done struct{ To string }
	require.NoError(t, json.Unmarshal([]byte(switched), &done))
	return done.To
}

// The operator has a token, the CA and a pipeline, and neither the lake nor the nodes' files and variables.
func TestAnOperatorNeedsOnlyTheAPI(t *testing.T) {
	c := newCluster(t, clusterSettings{voters: 1, workers: 1, top: `api: {read_token: "${READ}", admin_token: "${ADMIN}"}
offer: {variables: [EVERY], files: [../drop]}`})
	a, b := c.members[0], c.members[1]
	operator := &node{dir: t.TempDir()}
	certs := filepath.Join(operator.dir, "certs")
	require.Contains(t, operator.succeed(t, "cluster", "certs", "a"), "Made the authority")
	require.NotContains(t, operator.succeed(t, "cluster", "certs", "b"), "Made the authority")
	require.Contains(t, operator.fail(t, "cluster", "certs", "b"), "exists already")
	drop := &node{dir: filepath.Join(c.dir, "drop")}
	require.NoError(t, os.Mkdir(drop.dir, 0o700))
	drop.write(t, "1.json", jsonLines(0, 3))
	for _, m := range c.members {
		m.keys["certs"], m.env = filepath.Join(certs, m.name), append(m.env, "READ="+apiReadToken, "ADMIN="+apiAdminToken, "EVERY=100ms")
		m.start(t)
	}
	a.awaitOutput(t, "worker  up", "cluster", "status")

	operator.env = []string{"WEIR_NODE=https://" + b.address}
	require.Contains(t, operator.fail(t, "status"), "--ca")
	operator.env = append(operator.env, "WEIR_CA=certs/ca.pem")
	require.Contains(t, operator.fail(t, "status"), "the token is missing or wrong")
	require.Contains(t, operator.fail(t, "status", "--node", "http://"+b.address), "http or https")
	operator.env = append(operator.env, "WEIR_TOKEN="+apiAdminToken)
	operator.awaitOutput(t, "There is no pipeline", "pipeline", "list")

	const pipeline = "pipelines:\n- name: ways\n  commit_interval: ${EVERY}\n  source: {files: {path: ../drop, interval: 50ms, settle: 1ms}}\n"
	for faulty, says := range map[string]string{
		strings.Replace(pipeline, "EVERY", "ADMIN", 1):      "does not offer",
		strings.Replace(pipeline, "../drop", "/etc/ssl", 1): "does not offer",
		pipeline + "  mask_key: s3cret\n":                   "mask_key is written out",
		pipeline + "  tabels: []\n":                         "weir.yaml:5: unknown key",
	} {
		operator.write(t, "weir.yaml", faulty)
		require.Contains(t, operator.fail(t, "pipeline", "apply"), says)
	}
	operator.write(t, "weir.yaml", pipeline)
	first := versionAfter(t, operator.succeed(t, "pipeline", "apply", "--json"))
	operator.awaitOutput(t, "ways.drop", "status")
	require.Contains(t, operator.succeed(t, "pipeline", "diff"), "No difference")

	operator.write(t, "weir.yaml", pipeline+"  tables: [{match: ways.drop, steps: [{compute: {two: '2'}}]}]\n")
	require.Contains(t, operator.succeed(t, "pipeline", "diff"), "+          - compute:")
	require.Contains(t, operator.succeed(t, "pipeline", "apply", "--base", first[:6], "--trial", "300ms", "--wait", "-m", "a column"), "passed its trial")
	require.Contains(t, operator.fail(t, "pipeline", "apply", "--base", first), "is not based on that")
	require.NoError(t, os.Remove(filepath.Join(operator.dir, "weir.yaml")))
	require.Regexp(t, `admin at 127\.0\.0\.1 as ".+".*passed +a column`, operator.succeed(t, "pipeline", "history"))
	require.Contains(t, operator.succeed(t, "pipeline", "show", "--version", first), "commit_interval: ${EVERY}")
	require.Contains(t, operator.succeed(t, "pipeline", "diff", "--from", first, "--to", ""), "(running)")
	require.Equal(t, first, versionAfter(t, operator.succeed(t, "pipeline", "rollback", "--json")))
	require.Contains(t, operator.fail(t, "pipeline", "seek", "--to", "latest"), "only Kafka")

	operator.write(t, "read", apiReadToken+"\n")
	require.Contains(t, operator.fail(t, "pipeline", "pause", "--token-file", "read"), "the read token changes nothing")
	require.Contains(t, operator.succeed(t, "pipeline", "pause"), "is paused")
	require.Regexp(t, "ways +paused", operator.succeed(t, "pipeline", "list", "--token-file", "read"))
	require.Contains(t, operator.succeed(t, "pipeline", "resume"), "carries on")

	owner := func() string {
		var status clusterStatus
		require.NoError(t, json.Unmarshal([]byte(operator.succeed(t, "cluster", "status", "--json")), &status))
		return status.task("ways", 0).Node
	}
	was := owner()
	require.Contains(t, operator.fail(t, "cluster", "drain", "nobody"), "has no node")
	operator.succeed(t, "cluster", "drain", was)
	require.NotEqual(t, was, owner())
	require.Regexp(t, was+" .* drained", operator.succeed(t, "cluster", "status"))
	operator.succeed(t, "cluster", "join", was)

	// A node's own file has no pipeline, and commands find it in the lake.
	require.Contains(t, a.succeed(t, "table", "list"), "ways.drop")
	require.Contains(t, operator.succeed(t, "pipeline", "remove", "ways"), "is removed")
	require.Contains(t, operator.succeed(t, "pipeline", "list"), "There is no pipeline")
	require.Contains(t, a.succeed(t, "pipeline", "history", "ways"), "a column")
	operator.succeed(t, "cluster", "leave", "b", "--node", "https://"+a.address)
	<-b.process.exited
	for _, m := range c.members {
		require.NotContains(t, m.process.output(t), "0123456789abcdef")
	}
}

func TestCommandsWithoutANamedNode(t *testing.T) {
	n := &node{dir: t.TempDir(), address: freeAddress(t)}
	n.succeed(t, "cluster", "certs", "a")
	n.write(t, "read", apiReadToken)
	n.write(t, "admin", apiAdminToken)
	entry := func(name, every string) string {
		return fmt.Sprintf("- {name: %s, commit_interval: %s, source: {push: {}}}\n", name, every)
	}
	file := "listen: " + n.address + `
lake: {warehouse: lake}
api: {read_token_file: read, admin_token_file: admin, tls: {cert: certs/a/node.pem, key: certs/a/node-key.pem}}
pipelines:
` + entry("first", "1s")
	n.write(t, "weir.yaml", file)
	require.Contains(t, n.fail(t, "cluster", "status"), "no node answers")
	require.Contains(t, n.fail(t, "pipeline", "apply"), "weir run")
	p := n.start(t)
	n.awaitOutput(t, "running", "pipeline", "list")
	require.Contains(t, n.succeed(t, "status"), n.address+", started")
	require.Contains(t, n.succeed(t, "cluster", "status"), "first")

	n.write(t, "weir.yaml", file+entry("second", "1s"))
	require.Contains(t, n.succeed(t, "pipeline", "apply", "second"), "Pipeline second is created")
	require.Zero(t, p.stop(t, syscall.SIGTERM))

	n.write(t, "weir.yaml", file+entry("second", "2s"))
	require.Contains(t, n.fail(t, "pipeline", "apply", "second", "--base", "zzzz"), "is not based on that")
	n.write(t, "weir.yaml", file)
	require.Regexp(t, `second +stopped +\w+ +no `, n.succeed(t, "pipeline", "list"))
	require.Contains(t, n.succeed(t, "pipeline", "show", "second"), "commit_interval: 1s")
	require.Contains(t, n.fail(t, "pipeline", "diff", "second"), "the file has no pipeline second")
	require.Contains(t, n.fail(t, "pipeline", "apply", "second"), `there is no pipeline "second"`)
	require.Contains(t, n.fail(t, "pipeline", "pause", "third"), `there is no pipeline "third"`)
	n.succeed(t, "savepoint", "create", "kept", "--pipeline", "second")
	require.Contains(t, n.succeed(t, "pipeline", "pause", "second"), "is paused")
	require.Contains(t, n.succeed(t, "pipeline", "remove", "first"), "is removed")

	p = n.start(t)
	n.awaitOutput(t, "second    paused", "status")
	require.Regexp(t, "first +removed", n.succeed(t, "pipeline", "list"))
	n.succeed(t, "pipeline", "apply")
	n.awaitOutput(t, "first     running", "status")
	require.Zero(t, p.stop(t, syscall.SIGTERM))
}
