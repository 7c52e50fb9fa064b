package bucket

import (
	"context"
	"errors"
	"slices"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	_ "github.com/apache/iceberg-go/io/gocloud/azure" // It registers the schemes.
)

type azureClient struct{ blobs }

func openAzure(ctx context.Context, root string, properties Properties) (client, error) {
	opened, err := openBlobs(ctx, root, properties)
	return azureClient{opened}, err
}

// list leaves out what is empty, which is how an account with a hierarchical namespace lists its folders.
func (c azureClient) list(ctx context.Context, prefix, delimiter string, page []byte) ([]Object, []byte, error) {
	objects, next, err := c.blobs.list(ctx, prefix, delimiter, page)
	return slices.DeleteFunc(objects, func(o Object) bool { return o.Size == 0 }), next, err
}

func (azureClient) answer(err error) (a answer) {
	if reply, ok := errors.AsType[*azcore.ResponseError](err); ok {
		a.status, a.code = reply.StatusCode, reply.ErrorCode
	}
	a.noObject = a.code == "BlobNotFound" || a.code == "CannotVerifyCopySource" && a.status == 404
	a.noBucket = a.code == "ContainerNotFound"
	return a
}
