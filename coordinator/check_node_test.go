package coordinator

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestCheckReadsTheTokensAndCertificates(t *testing.T) {
	folder := t.TempDir()
	for node, days := range map[string]int{"lasting": 100, "ending": 10} {
		_, err := MakeCertificates(CertificateRequest{Folder: filepath.Join(folder, "certs"), Nodes: []string{node}, Lifetime: time.Duration(days) * 24 * time.Hour})
		require.NoError(t, err)
	}
	require.NoError(t, os.WriteFile(filepath.Join(folder, "read"), []byte(readToken+"\r\n"), 0o600))
	certified := func(node string) string {
		return fmt.Sprintf("cluster: {listen: %q, voters: 1, certs: certs/%s}\n", spareAddress(t), node)
	}
	tokenFrom := func(file string) string {
		return "api: {read_token_file: " + file + ", admin_token: " + adminToken + "}\n"
	}
	for text, want := range map[string][]string{
		"":                                       nil,
		tokenFrom("read") + certified("lasting"): {"tokens ok", "certificate ok", "peers ok"},
		tokenFrom("none") + certified("ending"):  {"tokens failed", "certificate warning", "peers ok"},
		certified("none"):                        {"certificate failed"},
		"api: {tls: {cert: read, key: read}}\n":  {"certificate failed"},
	} {
		config, err := LoadConfig(writeConfig(t, folder, text+"lake: {warehouse: lake}\n"+withInbox))
		require.NoError(t, err)
		var got []string
		for _, finding := range CheckNode(t.Context(), config) {
			got = append(got, finding.Check+" "+string(finding.Verdict))
			require.NotContains(t, finding.Detail, "0123456789")
		}
		require.Equal(t, want, got, text)
	}
}

func TestStatusTellsANodeThatWantsATokenFromNone(t *testing.T) {
	s := serveInbox(t, withTokens)
	for _, lacking := range []API{{}, {ReadTokenFile: filepath.Join(t.TempDir(), "none")}} {
		config := *s.config
		config.API = lacking
		status, err := ReadStatus(t.Context(), &config)
		require.NoError(t, err)
		require.True(t, status.Refused)
		require.Len(t, status.Pipelines, 1)
	}
	s.stop()
	status, err := ReadStatus(t.Context(), s.config)
	require.NoError(t, err)
	require.False(t, status.Refused)
}
