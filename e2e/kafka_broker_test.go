package e2e

import (
	"context"
	"crypto/tls"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const kafkaPassword = "kafka-s3cret"

// kafkaBroker has a listener without security, one that wants a client's certificate, and one for
// SASL over TLS. The user of each mechanism is named after it.
type kafkaBroker struct {
	plain, mutual, login string
	// keys is the folder of the certificates.
	keys string
}

// realKafka is started once, and ended by stopKafka.
var realKafka struct {
	once    sync.Once
	broker  *kafkaBroker
	process *exec.Cmd
}

func hasRealKafka() bool { return *long && os.Getenv("WEIR_KAFKA_JARS") != "" }

// needRealKafka skips a test that would prove nothing on a fake broker.
func needRealKafka(t *testing.T) {
	t.Helper()
	if !hasRealKafka() {
		t.Skip("it needs Apache Kafka: make test-long SUITE=kafka")
	}
}

// kafkaFor returns Apache Kafka in the suite kafka, and otherwise a fake of the test's own.
func kafkaFor(t *testing.T) *kafkaBroker {
	t.Helper()
	needTools(t)
	if !hasRealKafka() {
		return &kafkaBroker{plain: startFakeKafka(t)}
	}
	realKafka.once.Do(func() { realKafka.broker = startRealKafka(t) })
	require.NotNil(t, realKafka.broker, "the broker did not start")
	return realKafka.broker
}

// secureKafkaFor is kafkaFor with all the listeners. Those of the fake are clusters of their own, which lack the plain one's topics.
func secureKafkaFor(t *testing.T) *kafkaBroker {
	t.Helper()
	broker := kafkaFor(t)
	if !hasRealKafka() {
		broker.keys = t.TempDir()
		server := writeCertificates(t, broker.keys)
		broker.login = startFakeKafka(t, kfake.TLS(server.Clone()), kfake.EnableSASL(), kfake.Superuser("PLAIN", "plain", kafkaPassword),
			kfake.Superuser("SCRAM-SHA-256", "scram-sha-256", kafkaPassword), kfake.Superuser("SCRAM-SHA-512", "scram-sha-512", kafkaPassword))
		server.ClientAuth = tls.RequireAndVerifyClientCert
		broker.mutual = startFakeKafka(t, kfake.TLS(server))
	}
	return broker
}

func startFakeKafka(t *testing.T, options ...kfake.Opt) (address string) {
	t.Helper()
	cluster, err := kfake.NewCluster(options...)
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	// kfake forgets a partition's aborted transactions when it fills a whole response, which Kafka does not.
	cluster.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		request.(*kmsg.FetchRequest).MaxBytes = math.MaxInt32
		return nil, nil, false
	})
	return cluster.ListenAddrs()[0]
}

const kafkaProperties = `process.roles=broker,controller
node.id=1
log.dirs=DIR/log
controller.quorum.voters=1@%[4]s
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://%[1]s,SSL://%[2]s,SASL_SSL://%[3]s,CONTROLLER://%[4]s
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
ssl.keystore.type=PEM
ssl.keystore.location=DIR/broker.pem
ssl.truststore.type=PEM
ssl.truststore.location=DIR/ca.pem
listener.name.ssl.ssl.client.auth=required
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
listener.name.sasl_ssl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_plain="%[5]s";
listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
auto.create.topics.enable=false
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
num.network.threads=1
num.io.threads=2
log.cleaner.dedupe.buffer.size=8388608
log.initial.task.delay.ms=1000
log.retention.check.interval.ms=1000
`

func kafkaJava(ctx context.Context, class string, args ...string) *exec.Cmd {
	options := []string{"-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", filepath.Join(os.Getenv("WEIR_KAFKA_JARS"), "*"), class}
	return exec.CommandContext(ctx, "java", append(options, args...)...)
}

func startRealKafka(t *testing.T) *kafkaBroker {
	t.Helper()
	b := &kafkaBroker{plain: freeAddress(t), mutual: freeAddress(t), login: freeAddress(t), keys: filepath.Join(suite.dir, "kafka")}
	require.NoError(t, os.Mkdir(b.keys, 0o700))
	writeCertificates(t, b.keys)
	properties := filepath.Join(b.keys, "server.properties")
	text := fmt.Sprintf(kafkaProperties, b.plain, b.mutual, b.login, freeAddress(t), kafkaPassword)
	require.NoError(t, os.WriteFile(properties, []byte(strings.ReplaceAll(text, "DIR", b.keys)), 0o600))

	format := []string{"format", "--cluster-id", "d2Vpci1lMmUtY2x1c3Rlcg", "--config", properties}
	for _, mechanism := range []string{"SCRAM-SHA-256", "SCRAM-SHA-512"} {
		format = append(format, "--add-scram", fmt.Sprintf("%s=[name=%s,password=%s]", mechanism, strings.ToLower(mechanism), kafkaPassword))
	}
	said, err := kafkaJava(t.Context(), "kafka.tools.StorageTool", format...).CombinedOutput()
	require.NoError(t, err, "%s", said)

	process := kafkaJava(context.Background(), "kafka.Kafka", properties) // It outlives the test.
	process.Stderr = os.Stderr
	require.NoError(t, process.Start())
	realKafka.process = process
	client, err := kgo.NewClient(kgo.SeedBrokers(b.plain))
	require.NoError(t, err)
	defer client.Close()
	await(t, func() error { return client.Ping(t.Context()) })
	return b
}

func stopKafka() {
	if process := realKafka.process; process != nil {
		_ = process.Process.Kill()
		_ = process.Wait()
	}
}
