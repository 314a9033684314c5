-- The application's own table. It knows nothing of Correlay.
CREATE TABLE public.orders (
  id     bigint PRIMARY KEY,
  status text NOT NULL DEFAULT 'open',
  total  numeric(12, 2) NOT NULL
);
