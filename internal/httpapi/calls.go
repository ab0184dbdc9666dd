package httpapi

import (
	"errors"
	"io"
	"net/http"

	"github.com/troupe/troupe/actors"
	"github.com/troupe/troupe/internal/tracing"
	"github.com/troupe/troupe/processors"
)

func (a api) write(w http.ResponseWriter, r *http.Request, p params) error {
	key, err := idempotencyKey(r.Header)
	if err != nil {
		return err
	}
	data, err := payload(w, r)
	if err != nil {
		return err
	}
	result, err := a.node.Write(r.Context(), &actors.Write{
		Group: r.PathValue("group"), Op: r.PathValue("op"), Data: data, Key: key, Timeout: p.timeout,
		Entity: p.entity, Expected: p.expected, Correlation: p.correlation, Trace: tracing.FromHeaders(r.Header),
	})
	if err != nil {
		return err
	}
	reply(w, http.StatusOK, result)
	return nil
}

func (a api) read(w http.ResponseWriter, r *http.Request, p params) error {
	data, err := payload(w, r)
	if err != nil {
		return err
	}
	result, err := a.node.Read(r.Context(), &actors.Read{
		Group: r.PathValue("group"), Op: r.PathValue("op"), Data: data, Entity: p.entity, Consistency: p.consistency, Timeout: p.timeout,
		Trace: tracing.FromHeaders(r.Header),
	})
	if err != nil {
		return err
	}
	reply(w, http.StatusOK, result)
	return nil
}

func idempotencyKey(header http.Header) (string, error) {
	switch keys := header[keyHeader]; {
	case len(keys) == 0:
		return "", nil
	case len(keys) > 1:
		return "", processors.Invalid.Errorf("the %s header is given twice", keyHeader)
	case keys[0] == "":
		return "", processors.Invalid.Errorf("the %s header is empty, and would protect nothing", keyHeader)
	default:
		return keys[0], nil
	}
}

// payload reads a call's body, whatever its content type: curl -d calls JSON a form.
func payload(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if r.ContentLength > processors.MaxPayload {
		return nil, errPayloadTooLarge()
	}
	data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, processors.MaxPayload))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, errPayloadTooLarge()
	}
	if err != nil {
		return nil, processors.Invalid.Errorf("cannot read the body: %v", err)
	}
	return data, nil
}

func errPayloadTooLarge() error {
	return processors.TooLarge.Errorf("the payload is over the limit of %d bytes", processors.MaxPayload)
}
