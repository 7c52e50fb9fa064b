package bucket

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/url"
	"strconv"
	"strings"

	icebergio "github.com/apache/iceberg-go/io"
	icebergs3 "github.com/apache/iceberg-go/io/gocloud/s3"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"gocloud.dev/blob/s3blob"
)

// Properties of Iceberg Java's that iceberg-go lacks.
const (
	S3PathStyle = "s3.path-style-access"
	// S3Encryption is "s3" or "kms".
	S3Encryption = "s3.sse.type"
	S3KMSKey     = "s3.sse.key"
)

// s3Client makes its own SDK client, since iceberg-go's has no server-side encryption.
type s3Client struct {
	blobs
	api        *s3.Client
	name       string
	encryption types.ServerSideEncryption
	kmsKey     *string
}

// AWSConfig takes the region and keys from the properties, or else from the usual chain.
func AWSConfig(ctx context.Context, properties Properties) (aws.Config, error) {
	config, err := icebergs3.ParseAWSConfig(ctx, properties)
	if err != nil {
		return aws.Config{}, err
	}
	config.Logger = logging.Nop{}
	return *config, nil
}

func openS3(ctx context.Context, root string, properties Properties) (client, error) {
	config, err := AWSConfig(ctx, properties)
	if err != nil {
		return nil, err
	}
	_, name, _ := strings.Cut(root, "://")
	c := &s3Client{name: name}
	switch properties[S3Encryption] {
	case "s3":
		c.encryption = types.ServerSideEncryptionAes256
	case "kms":
		c.encryption = types.ServerSideEncryptionAwsKms
		if key := properties[S3KMSKey]; key != "" {
			c.kmsKey = &key
		}
	case "", "none":
	default:
		return nil, errors.New("its server-side encryption is neither s3 nor kms")
	}
	c.api = s3.NewFromConfig(config, func(o *s3.Options) {
		o.Region = cmp.Or(o.Region, "us-east-1")
		if endpoint := properties[icebergio.S3EndpointURL]; endpoint != "" {
			o.BaseEndpoint = &endpoint
		}
		if o.UsePathStyle = o.BaseEndpoint != nil; o.UsePathStyle {
			o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired // Not every compatible store has them.
		}
		if pathStyle, err := strconv.ParseBool(properties[S3PathStyle]); err == nil {
			o.UsePathStyle = pathStyle
		}
	})
	c.bucket, err = s3blob.OpenBucket(ctx, c.api, name, nil)
	return c, err
}

// put spares a small file the buffers of an upload in parts.
func (c *s3Client) put(ctx context.Context, key string, content []byte) error {
	_, err := c.api.PutObject(ctx, &s3.PutObjectInput{
		Bucket: &c.name, Key: &key, Body: bytes.NewReader(content), ServerSideEncryption: c.encryption, SSEKMSKeyId: c.kmsKey,
	})
	return err
}

// copy escapes a space as %20, where gocloud's + names another object.
func (c *s3Client) copy(ctx context.Context, from, to string) error {
	source := c.name + "/" + strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(from))
	_, err := c.api.CopyObject(ctx, &s3.CopyObjectInput{
		Bucket: &c.name, Key: &to, CopySource: &source, ServerSideEncryption: c.encryption, SSEKMSKeyId: c.kmsKey,
	})
	return err
}

// remove spares the request with which gocloud asks whether the object exists.
func (c *s3Client) remove(ctx context.Context, key string) error {
	_, err := c.api.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &c.name, Key: &key})
	return err
}

// answer does not trust gocloud's codes, which say "not found" of a missing
// bucket and of any error with 301 in its request id.
func (c *s3Client) answer(err error) (a answer) {
	if reply, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && reply.Response != nil && reply.Response.Response != nil {
		a.status = reply.HTTPStatusCode()
	}
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		a.code = refusal.ErrorCode()
	}
	a.noObject, a.noBucket = a.code == "NoSuchKey", a.code == "NoSuchBucket"
	return a
}
