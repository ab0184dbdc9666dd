package nacosapi

import (
	"cmp"

	"github.com/troupe/troupe/processors"
)

// paging asks for a page by its number, from 1.
type paging struct {
	Number int `json:"pageNo"`
	Size   int `json:"pageSize"`
}

func readPaging(f *form, size int) paging {
	return paging{f.count("pageNo"), f.count("pageSize")}.orFirst(size)
}

// orFirst fills in what is left out.
func (p paging) orFirst(size int) paging { return paging{cmp.Or(p.Number, 1), cmp.Or(p.Size, size)} }

func (p paging) check() error {
	if p.Number < 1 || p.Size < 1 {
		return processors.Invalid.Errorf("pageNo is %d and pageSize is %d; both start at 1", p.Number, p.Size)
	}
	return nil
}

func (p paging) pages(total int) int { return total/p.Size + min(total%p.Size, 1) }

func cut[T any](all []T, p paging) []T {
	if p.Number > p.pages(len(all)) {
		return nil
	}
	rest := all[(p.Number-1)*p.Size:]
	return rest[:min(p.Size, len(rest))]
}

type page[T any] struct {
	Total  int `json:"totalCount"`
	Number int `json:"pageNumber"`
	Pages  int `json:"pagesAvailable"`
	Items  []T `json:"pageItems"`
}

func pageOf[T any](items []T, p paging, total int) page[T] {
	return page[T]{total, p.Number, p.pages(total), items}
}
