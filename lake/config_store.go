package lake

import (
	"maps"
	"net/url"
	"strconv"
	"strings"

	icebergio "github.com/apache/iceberg-go/io"

	"github.com/weir/weir/lake/internal/bucket"
)

// S3Config says how to reach S3 or a compatible store. What is not set comes from
// AWS's usual chain: the environment, the shared files, and the role of the machine.
type S3Config struct {
	// Endpoint is the URL of a compatible store.
	Endpoint string `yaml:"endpoint"`
	Region   string `yaml:"region"`
	// Addressing is "path" or "virtual". The default is "path" with an endpoint.
	Addressing string `yaml:"addressing"`

	AccessKeyID     string `yaml:"access_key_id"`
	SecretAccessKey string `yaml:"secret_access_key"`
	SessionToken    string `yaml:"session_token"`

	// Encryption is "s3" or "kms". The default is the bucket's own setting.
	Encryption string `yaml:"encryption"`
	// KMSKey defaults to the key that AWS manages.
	KMSKey string `yaml:"kms_key"`
}

// GCSConfig says how to reach Google Cloud Storage, which takes the application default credentials.
type GCSConfig struct {
	// Endpoint replaces https://storage.googleapis.com. One at http:// is sent no credentials.
	Endpoint string `yaml:"endpoint"`
}

// AzureConfig holds at most one credential for the warehouse's account. Without
// one, Azure's default chain is used: the environment, a managed identity, and the CLI.
type AzureConfig struct {
	AccountKey       string `yaml:"account_key"`
	SASToken         string `yaml:"sas_token"`
	ConnectionString string `yaml:"connection_string"`
}

func (c Config) validateStores() error {
	s3, azure := c.S3, c.Azure
	switch {
	case !isEndpoint(s3.Endpoint):
		return notAnEndpoint("s3.endpoint")
	case !isEndpoint(c.GCS.Endpoint):
		return notAnEndpoint("gcs.endpoint")
	case !oneOf(s3.Addressing, "path", "virtual"):
		return badSetting("s3.addressing", "this is no way to address a bucket", "write path or virtual")
	case !oneOf(s3.Encryption, "s3", "kms"):
		return badSetting("s3.encryption", "this is no kind of server-side encryption", "write s3 or kms")
	case s3.KMSKey != "" && s3.Encryption != "kms":
		return badSetting("s3.kms_key", "kms_key has no effect by itself", "add `encryption: kms`")
	case (s3.AccessKeyID == "") != (s3.SecretAccessKey == ""), s3.SessionToken != "" && s3.AccessKeyID == "":
		return badSetting("s3", "the S3 credentials are not complete", "give both access_key_id and secret_access_key, or neither")
	case countSet(azure.AccountKey, azure.SASToken, azure.ConnectionString) > 1:
		return badSetting("azure", "there are several Azure credentials", "keep one of account_key, sas_token and connection_string")
	case azure != AzureConfig{} && bucket.Provider(c.Warehouse) != "azure":
		return badSetting("azure", "this is a credential for the warehouse's account, and the warehouse is not in Azure", "delete it")
	}
	return nil
}

func (c Config) storeProperties() bucket.Properties {
	properties := bucket.Properties{
		icebergio.S3EndpointURL: c.S3.Endpoint, icebergio.S3Region: c.S3.Region,
		icebergio.S3AccessKeyID: c.S3.AccessKeyID, icebergio.S3SecretAccessKey: c.S3.SecretAccessKey, icebergio.S3SessionToken: c.S3.SessionToken,
		bucket.S3Encryption: c.S3.Encryption, bucket.S3KMSKey: c.S3.KMSKey, icebergio.GCSServiceHost: c.GCS.Endpoint,
	}
	if c.S3.Addressing != "" {
		properties[bucket.S3PathStyle] = strconv.FormatBool(c.S3.Addressing == "path")
	}
	if address, err := url.Parse(c.Warehouse); err == nil && bucket.Provider(c.Warehouse) == "azure" {
		account, _, _ := strings.Cut(address.Hostname(), ".")
		properties[icebergio.ADLSSasTokenPrefix+address.Hostname()] = strings.TrimPrefix(c.Azure.SASToken, "?")
		properties[icebergio.ADLSConnectionStringPrefix+account] = c.Azure.ConnectionString
		if c.Azure.AccountKey != "" {
			properties[icebergio.ADLSSharedKeyAccountName], properties[icebergio.ADLSSharedKeyAccountKey] = account, c.Azure.AccountKey
		}
	}
	maps.DeleteFunc(properties, func(_, value string) bool { return value == "" })
	return properties
}
