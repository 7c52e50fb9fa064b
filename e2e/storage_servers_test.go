package e2e

import (
	"bytes"
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob"
	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	_ "github.com/jackc/pgx/v5/stdlib" // It registers the driver.
	"github.com/stretchr/testify/require"
)

const storeKey, storeSecret = "weirkey", "weir-store-secret"

// cloudless keeps the SDKs away from the machine's own credentials and from metadata services.
func cloudless() []string {
	return []string{"AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull}
}

// storageTool is installedTool for a test that runs with -long.
func storageTool(t *testing.T, variable string) string {
	t.Helper()
	if !*long {
		t.Skip("it runs with -long")
	}
	return installedTool(t, variable)
}

// installedTool returns the program that a variable names, or skips the test.
func installedTool(t *testing.T, variable string) string {
	t.Helper()
	program, err := exec.LookPath(os.Getenv(variable))
	if err != nil {
		require.NotEqual(t, "true", os.Getenv("CI"), "$%s names no program", variable)
		t.Skipf("SKIPPED: $%s names no program; `make test` or `make test-long` installs one", variable)
	}
	return program
}

// runService runs a server until the test ends, and returns once ready succeeds.
func runService(t *testing.T, command *exec.Cmd, ready func() error) {
	t.Helper()
	var said bytes.Buffer
	command.Stdout, command.Stderr, command.WaitDelay = &said, &said, 10*time.Second
	command.Env = append(append(os.Environ(), cloudless()...), command.Env...)
	require.NoError(t, command.Start())
	t.Cleanup(func() {
		if _ = command.Wait(); t.Failed() { // The test's context has ended it.
			t.Logf("%s ended with:\n%s", filepath.Base(command.Path), said.Bytes()[max(0, said.Len()-3000):])
		}
	})
	await(t, ready)
}

// signedCall sends a request that is signed for a service of AWS.
func signedCall(ctx context.Context, service, method, url, body string) error {
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return err
	}
	digest := fmt.Sprintf("%x", sha256.Sum256([]byte(body)))
	request.Header.Set("X-Amz-Content-Sha256", digest)
	if body != "" {
		request.Header.Set("Content-Type", "application/json")
	}
	if err := v4.NewSigner().SignHTTP(ctx, aws.Credentials{AccessKeyID: storeKey, SecretAccessKey: storeSecret}, request, digest, service, "us-east-1", time.Now()); err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	if err := response.Body.Close(); response.StatusCode < http.StatusMultipleChoices {
		return err
	}
	return fmt.Errorf("%s %s: %s", method, url, response.Status)
}

func startMinIO(t *testing.T) (endpoint string) {
	t.Helper()
	return runMinIO(t, storageTool(t, "WEIR_MINIO"))
}

// runMinIO has the bucket "lake", and a key for server-side encryption named "weir".
func runMinIO(t *testing.T, program string) (endpoint string) {
	t.Helper()
	address := freeAddress(t)
	command := exec.CommandContext(t.Context(), program, "server", "--quiet", "--address", address, "--console-address", freeAddress(t), "--certs-dir", t.TempDir(), t.TempDir())
	command.Env = []string{
		"MINIO_ROOT_USER=" + storeKey, "MINIO_ROOT_PASSWORD=" + storeSecret, "MINIO_UPDATE=off", "MINIO_BROWSER=off", "MINIO_CALLHOME_ENABLE=off",
		"MINIO_KMS_SECRET_KEY=weir:" + base64.StdEncoding.EncodeToString(bytes.Repeat([]byte("k"), 32)),
	}
	runService(t, command, func() error { return signedCall(t.Context(), "s3", http.MethodPut, "http://"+address+"/lake", "") })
	return "http://" + address
}

// startMoto imitates Glue and S3, with the bucket "lake".
func startMoto(t *testing.T) (endpoint string) {
	t.Helper()
	address := freeAddress(t)
	command := exec.CommandContext(t.Context(), storageTool(t, "WEIR_STORAGE_PYTHON"), "-m", "moto.server", "-H", "127.0.0.1", "-p", port(address))
	runService(t, command, func() error { return signedCall(t.Context(), "s3", http.MethodPut, "http://"+address+"/lake", "") })
	return "http://" + address
}

// startSeaweedFS has the bucket "lake", and the table bucket "tables" behind its REST catalog.
func startSeaweedFS(t *testing.T) (endpoint, catalog string) {
	t.Helper()
	program, dir, s3, rest := storageTool(t, "WEIR_SEAWEEDFS"), t.TempDir(), freeAddress(t), freeAddress(t)
	identities := filepath.Join(dir, "s3.json")
	require.NoError(t, os.WriteFile(identities, fmt.Appendf(nil,
		`{"identities": [{"name": "admin", "credentials": [{"accessKey": %q, "secretKey": %q}], "actions": ["Admin", "Read", "Write", "List"]}]}`, storeKey, storeSecret), 0o600))
	arguments := []string{
		"server", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=64",
		"-filer", "-s3", "-s3.config=" + identities, "-s3.port=" + port(s3), "-s3.port.iceberg=" + port(rest),
	}
	for _, listener := range []string{"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc", "s3.port.grpc"} {
		arguments = append(arguments, "-"+listener+"="+port(freeAddress(t)))
	}
	command := exec.CommandContext(t.Context(), program, arguments...)
	command.Dir, endpoint = dir, "http://"+s3
	runService(t, command, func() error { return signedCall(t.Context(), "s3", http.MethodPut, endpoint+"/lake", "") })
	require.NoError(t, signedCall(t.Context(), "s3tables", http.MethodPut, endpoint+"/buckets", `{"name": "tables"}`))
	return endpoint, "http://" + rest
}

// startFakeGCS has the bucket "lake".
func startFakeGCS(t *testing.T) (endpoint string) {
	t.Helper()
	address := freeAddress(t)
	endpoint = "http://" + address
	command := exec.CommandContext(t.Context(), storageTool(t, "WEIR_FAKE_GCS"), "-scheme=http", "-host=127.0.0.1", "-port="+port(address),
		"-backend=memory", "-external-url="+endpoint, "-public-host="+address, "-log-level=error")
	runService(t, command, func() error {
		return signedCall(t.Context(), "unchecked", http.MethodPost, endpoint+"/storage/v1/b", `{"name": "lake"}`)
	})
	return endpoint
}

func azureKey(secret string) string { return base64.StdEncoding.EncodeToString([]byte(secret)) }

func azureConnection(address, secret string) string {
	return fmt.Sprintf("DefaultEndpointsProtocol=http;AccountName=weir;AccountKey=%s;BlobEndpoint=http://%s/weir", azureKey(secret), address)
}

// startAzurite has the account "weir" with the container "lake".
func startAzurite(t *testing.T) (address string) {
	t.Helper()
	address = freeAddress(t)
	command := exec.CommandContext(t.Context(), storageTool(t, "WEIR_AZURITE"), "--blobHost", "127.0.0.1", "--blobPort", port(address),
		"--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck", "--silent")
	command.Dir, command.Env = t.TempDir(), []string{"AZURITE_ACCOUNTS=weir:" + azureKey(storeSecret)}
	client, err := azblob.NewClientFromConnectionString(azureConnection(address, storeSecret), nil)
	require.NoError(t, err)
	runService(t, command, func() error {
		connection, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
		if err == nil {
			_ = connection.Close()
			_, err = client.CreateContainer(t.Context(), "lake", nil)
		}
		return err
	})
	return address
}

// runPostgreSQL returns the URL of a database, without its scheme.
func runPostgreSQL(t *testing.T, program string) string {
	t.Helper()
	address := freeAddress(t)
	dir, err := os.MkdirTemp("", "weir-postgres-") //nolint:usetesting // The server's user must be able to enter it.
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	user := &syscall.SysProcAttr{}
	if os.Getuid() == 0 { // PostgreSQL does not run as root.
		const nobody = 65534
		user.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
		require.NoError(t, os.Chown(dir, nobody, nobody))
	}
	create := exec.CommandContext(t.Context(), filepath.Join(filepath.Dir(program), "initdb"), "--no-sync", "--auth=trust", "--username=weir", "--encoding=UTF8", "--locale=C", dir)
	create.SysProcAttr, create.Dir = user, dir
	said, err := create.CombinedOutput()
	require.NoError(t, err, "%s", said)

	command := exec.CommandContext(t.Context(), program, "-D", dir, "-h", "127.0.0.1", "-p", port(address), "-k", "")
	command.SysProcAttr, command.Dir = user, dir
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGQUIT) } // That ends its children too.
	url := "://weir@" + address + "/postgres"
	db, err := sql.Open("pgx", "postgres"+url)
	require.NoError(t, err)
	defer db.Close()
	runService(t, command, func() error { return db.PingContext(t.Context()) })
	return url
}
